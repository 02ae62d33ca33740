//! An exact amount of dollars.

use std::fmt;

use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Usd(pub Decimal);

/// A JSON number with every digit, which never passes through a float.
impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RawValue::from_string(self.0.normalize().to_string()).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// Cents, with more places only where cents would round a real cost to nothing.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            cost if cost.is_zero() || cost >= Decimal::new(1, 2) => write!(f, "${:.2}", cost.round_dp(2)),
            cost if cost >= Decimal::new(1, 4) => write!(f, "${:.4}", cost.round_dp(4)),
            _ => f.write_str("<$0.0001"),
        }
    }
}

impl ToSql for Usd {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        self.0.normalize().to_string().into_sql(column)
    }
}

impl FromSql for Usd {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Usd).map_err(FromSqlError::other)
    }
}

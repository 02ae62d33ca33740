//! How typed values are kept in columns.

use jiff::Timestamp;
use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value kept as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?.into_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_slice(value.as_bytes()?).map(Json).map_err(FromSqlError::other)
    }
}

/// A time kept as milliseconds since 1970.
pub struct Millis(pub Timestamp);

impl Millis {
    pub fn now() -> Self {
        Self(Timestamp::now())
    }
}

impl ToSql for Millis {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        column.assign_int(self.0.as_millisecond())
    }
}

impl FromSql for Millis {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_millisecond(value.as_i64()?).map(Millis).map_err(FromSqlError::other)
    }
}

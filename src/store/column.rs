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
        let now = Timestamp::now();
        Self(Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now))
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

/// A plain enum kept as its serialized name.
pub struct Word<T>(pub T);

impl<T: Serialize> ToSql for Word<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let name = serde_json::to_value(&self.0);
        name.map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?.as_str().into_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Word<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_value(value.as_str()?.into()).map(Word).map_err(FromSqlError::other)
    }
}

//! A file that a tool makes from bytes which the model never sees: a download, a picture.

use std::path::Path;

use super::access::Target;
use super::{blocking, disk};
use crate::approvals::Subject;
use crate::error::{Code, Error, IoContext, Result};
use crate::sandbox::Access;
use crate::tools::{Output, ToolContext};

pub struct NewFile(Target);

impl NewFile {
    /// Settles the path first, so that nothing is fetched or paid for that could not be kept.
    pub async fn at(cx: &ToolContext, typed: &str) -> Result<Self> {
        let file = Self(Target::judge(cx, Path::new(typed), Access::Write)?);
        file.check_free()?;
        file.0.approve(cx, || Subject::Path(file.0.path.display().to_string())).await?;
        Ok(file)
    }

    pub async fn save(self, cx: &ToolContext, bytes: Vec<u8>) -> Result<Output> {
        blocking(cx, move |_| {
            self.check_free()?;
            let Target { path, name, .. } = self.0;
            disk::replace(&path, &bytes, None).cannot("write", &name)?;
            Ok(Output { paths: vec![path], ..Output::ok(format!("Saved {} bytes to {name}.", bytes.len()), name) })
        })
        .await
    }

    fn check_free(&self) -> Result<()> {
        if self.0.kind()?.is_none() {
            return Ok(());
        }
        Err(Error::new(Code::Conflict, format!("{} exists, so it was left alone", self.0.name)).hint("give a new path"))
    }
}

//! Has the linker put the functions of a short run side by side. The kernel maps the pages around each one that is used,
//! so scattered they would bring most of the binary into memory. A name that no longer exists is passed over.

use std::path::Path;
use std::{env, fs, io};

const LIST: &str = "assets/hot_functions.txt";

fn main() -> io::Result<()> {
    use io::Write;
    let mut cargo = io::stdout();
    writeln!(cargo, "cargo::rerun-if-changed={LIST}")?;
    let variable = |name| env::var(name).unwrap_or_default();
    // Some linkers that people choose, such as mold, cannot insert a section.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let has_usual_linker = variable("RUSTC_LINKER").is_empty() && !flags.contains("link");
    if variable("PROFILE") != "release" || variable("TARGET") != "x86_64-unknown-linux-gnu" || !has_usual_linker {
        return Ok(());
    }
    let sections = |name| format!("    .text.{name} .text.unlikely.{name}\n");
    let hot: String = fs::read_to_string(LIST)?.lines().map(sections).collect();
    let script = Path::new(&variable("OUT_DIR")).join("hot.ld");
    fs::write(&script, format!("SECTIONS {{\n  .text.hot : {{ *(\n{hot}  ) }}\n}} INSERT BEFORE .text;\n"))?;
    writeln!(cargo, "cargo::rustc-link-arg-bins=-T{}", script.display())
}

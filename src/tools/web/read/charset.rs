//! Which encoding a body is in.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// How far into a page browsers look for its `<meta charset>`.
const PRESCAN: usize = 1024;

/// A byte-order mark decides, then the header, then the page itself. `None` for binary data.
pub fn decode(bytes: &[u8], content_type: &str) -> Option<String> {
    let start = String::from_utf8_lossy(bytes.get(..PRESCAN).unwrap_or(bytes)).to_lowercase();
    // A page that could be read as ASCII this far is not the UTF-16 that it may claim to be.
    let in_page = || charset(start.get(start.find("<meta")?..)?).map(Encoding::output_encoding);
    // A body may end inside a character.
    let is_utf8 = || !str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some());
    let encoding =
        charset(content_type).or_else(in_page).unwrap_or_else(|| if is_utf8() { UTF_8 } else { WINDOWS_1252 });
    let (text, ..) = encoding.decode(bytes);
    (!text.contains('\0')).then(|| text.into_owned())
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label_no_replacement(label.split(['"', '\'', ';', ' ', '>', '/']).next()?.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_wins_over_the_header_and_the_header_over_the_page() {
        assert_eq!(decode(b"\xff\xfea\0", "text/plain; charset=utf-8").unwrap(), "a");
        assert!(decode(b"<meta charset=utf-8>\xe0", "text/html; charset=\"koi8-r\"").unwrap().ends_with('Ю'));
        assert!(decode(b"<META CHARSET='Shift_JIS'>\x90\xb3", "text/html").unwrap().ends_with('正'));
        assert!(decode("<meta charset=utf-16>正".as_bytes(), "").unwrap().ends_with('正'));
        assert_eq!(decode(b"caf\xe9 au lait", "").unwrap(), "café au lait");
        assert_eq!(decode(b"PK\x03\x04\0\0", "text/plain"), None);
    }
}

//! Sessions with their paths, or the reverse, and how a client's path is shown.

use std::borrow::Cow;
use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use crate::wire::SessionId;

/// A heading or an item of a listing.
pub(super) trait Entry: PartialEq {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()>;
    fn write_json(&self, out: &mut dyn Write, as_key: bool) -> io::Result<()>;
}

impl Entry for SessionId {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{:#x}", self.0)
    }

    fn write_json(&self, out: &mut dyn Write, as_key: bool) -> io::Result<()> {
        let quote = if as_key { "\"" } else { "" };
        write!(out, "{quote}{}{quote}", self.0)
    }
}

/// A watch can be set on any bytes at all, since reads do not check their paths.
#[derive(PartialEq)]
pub(super) struct Path<T>(pub T);

impl<T: AsRef<[u8]> + PartialEq> Entry for Path<T> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{}", OneLine(String::from_utf8_lossy(self.0.as_ref())))
    }

    fn write_json(&self, out: &mut dyn Write, _: bool) -> io::Result<()> {
        Ok(serde_json::to_writer(out, &String::from_utf8_lossy(self.0.as_ref()))?)
    }
}

/// Text with whatever would break the line, reorder it or command a terminal written as an escape.
pub(super) struct OneLine<'a>(pub Cow<'a, str>);

impl Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let acts = |c: char| {
            c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        if !self.0.contains(acts) {
            return f.write_str(&self.0);
        }
        self.0
            .chars()
            .try_for_each(|c| if acts(c) { c.escape_default().fmt(f) } else { f.write_char(c) })
    }
}

/// Each heading on a line that ends in `suffix`, and its items on lines that start with a tab.
/// `pairs` are sorted by heading.
pub(super) fn write_text<H: Entry>(
    out: &mut dyn Write,
    suffix: &str,
    pairs: impl Iterator<Item = (H, impl Entry)>,
) -> io::Result<()> {
    let mut current = None;
    for (heading, item) in pairs {
        if current.as_ref() != Some(&heading) {
            current.insert(heading).write_text(out)?;
            writeln!(out, "{suffix}")?;
        }
        out.write_all(b"\t")?;
        item.write_text(out)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// An object in which each heading has an array of its items. `pairs` are sorted by heading.
pub(super) fn write_json<H: Entry>(
    out: &mut dyn Write,
    pairs: impl Iterator<Item = (H, impl Entry)>,
) -> io::Result<()> {
    let mut current = None;
    for (heading, item) in pairs {
        if current.as_ref() == Some(&heading) {
            out.write_all(b", ")?;
        } else {
            out.write_all(if current.is_some() { b" ],\n    " } else { b"{\n    " })?;
            current.insert(heading).write_json(out, true)?;
            out.write_all(b" : [ ")?;
        }
        item.write_json(out, false)?;
    }
    out.write_all(if current.is_some() { b" ]\n  }" } else { b"{ }" })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn any_path_stays_one_item_in_text_and_in_json() {
        let pairs = || {
            let paths: [&[u8]; 3] = [b"/a\n0x2\x1b[2J", "/\u{202e}é\"".as_bytes(), b"/\xff"];
            [1, 1, -1].map(SessionId).into_iter().zip(paths.map(Path))
        };
        let (mut text, mut json) = (Vec::new(), Vec::new());
        write_text(&mut text, ":", pairs()).unwrap();
        assert_eq!(
            String::from_utf8(text).unwrap(),
            "0x1:\n\t/a\\n0x2\\u{1b}[2J\n\t/\\u{202e}é\"\n0xffffffffffffffff:\n\t/\u{fffd}\n"
        );
        write_json(&mut json, pairs()).unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&json).unwrap(),
            json!({"1": ["/a\n0x2\x1b[2J", "/\u{202e}é\""], "-1": ["/\u{fffd}"]})
        );
    }
}

//! A command's answer, laid out as ZooKeeper's is, since scripts search it for `"error" : null`.

use std::io::{self, Write};

use serde_json::Value;

/// An object that is written as its members arrive.
pub(super) struct Object<'a> {
    out: &'a mut dyn Write,
    depth: usize,
    is_empty: bool,
}

impl<'a> Object<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, depth: 1, is_empty: true }
    }

    /// Starts a member, whose value the caller writes.
    pub fn key(&mut self, key: &str) -> io::Result<&mut dyn Write> {
        let before = if std::mem::take(&mut self.is_empty) { '{' } else { ',' };
        write!(
            self.out,
            "{before}\n{:indent$}{} : ",
            "",
            Value::from(key),
            indent = 2 * self.depth
        )?;
        Ok(self.out)
    }

    pub fn put(&mut self, key: &str, value: impl Into<Value>) -> io::Result<()> {
        let depth = self.depth;
        write_value(self.key(key)?, value.into(), depth + 1)
    }

    pub fn put_all(
        &mut self,
        members: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> io::Result<()> {
        members.into_iter().try_for_each(|(key, value)| self.put(key.as_ref(), value))
    }

    pub fn end(self) -> io::Result<()> {
        match self.is_empty {
            true => write!(self.out, "{{ }}"),
            false => write!(self.out, "\n{:indent$}}}", "", indent = 2 * (self.depth - 1)),
        }
    }
}

fn write_value(out: &mut dyn Write, value: Value, depth: usize) -> io::Result<()> {
    match value {
        Value::Object(members) => {
            let mut object = Object { depth, ..Object::new(out) };
            object.put_all(members)?;
            object.end()
        }
        Value::Array(items) => {
            out.write_all(b"[")?;
            for (index, item) in items.into_iter().enumerate() {
                out.write_all(if index == 0 { b" " } else { b", " })?;
                write_value(out, item, depth)?;
            }
            out.write_all(b" ]")
        }
        scalar => write!(out, "{scalar}"),
    }
}

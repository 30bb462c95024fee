//! One self-contained HTML page: a static template, and JSON that its script draws.
//!
//! The template is data to the compiler, so the page adds next to nothing to the harness's build.

use std::fmt::{self, Write};

use cyclometer::Survey;

use crate::{Json, capabilities_json};

const HEAD: &str = include_str!("head.html");

/// What `--html` writes. It displays as the whole file.
#[derive(Clone, Debug)]
pub struct Page<'a> {
    title: &'a str,
    text: &'a str,
    data: Json,
}

impl<'a> Page<'a> {
    /// For the document that `--json` writes. `text` is the report that a browser without scripts shows.
    pub fn new(title: &'a str, document: Json, text: &'a str) -> Self {
        Self { title, text, data: Json::object().with("document", document) }
    }

    /// Adds what this machine can measure. That opens counters, so call it after measuring.
    #[must_use]
    pub fn surveyed(self) -> Self {
        Self { data: self.data.with("capabilities", capabilities_json(&Survey::take())), ..self }
    }

    /// Adds flame graphs and annotated source, as `cyclometer-profile` exports them.
    #[must_use]
    pub fn profiles(self, profiles: Vec<Json>) -> Self {
        Self { data: self.data.with("profiles", Json::List(profiles)), ..self }
    }
}

impl fmt::Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{HEAD}<title>")?;
        write_text(f, self.title)?;
        // A parser drops the line break that follows `<pre>`.
        f.write_str("</title>\n<body>\n<noscript><pre>\n")?;
        for line in self.text.lines() {
            write_text(f, line)?;
            f.write_char('\n')?;
        }
        f.write_str("</pre></noscript>\n<script type=\"application/json\" id=\"data\">")?;
        // JSON has `<` only within strings, and a line break only between tokens. Without `<`, nothing can
        // end the element or open a comment in it.
        for line in self.data.to_string().lines() {
            f.write_str(&line.trim_start().replace('<', "\\u003c"))?;
        }
        f.write_str("</script>\n</html>\n")
    }
}

fn write_text(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    for letter in crate::printable(text).chars() {
        match letter {
            '<' => f.write_str("&lt;")?,
            '&' => f.write_str("&amp;")?,
            _ => f.write_char(letter)?,
        }
    }
    Ok(())
}

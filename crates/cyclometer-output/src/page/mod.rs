//! One self-contained HTML page: a static template, and JSON that its script draws.
//!
//! The template is data to the compiler, so the page adds next to nothing to the harness's build.

use std::fmt::{self, Write};

use cyclometer::Survey;

use crate::{Json, capabilities_json};

const HEAD: &str = include_str!("head.html");

const STYLE: &str = concat!(
    include_str!("style/base.css"),
    include_str!("style/controls.css"),
    include_str!("style/results.css"),
    include_str!("style/charts.css"),
    include_str!("style/profile.css"),
);

/// The files share one scope. Only the last does more than declare.
const SCRIPT: &str = concat!(
    include_str!("script/dom.js"),
    include_str!("script/numbers.js"),
    include_str!("script/theme.js"),
    include_str!("script/chart.js"),
    include_str!("script/change.js"),
    include_str!("script/counters.js"),
    include_str!("script/samples.js"),
    include_str!("script/scaling.js"),
    include_str!("script/flame-tree.js"),
    include_str!("script/flame-paint.js"),
    include_str!("script/flame.js"),
    include_str!("script/source.js"),
    include_str!("script/causes.js"),
    include_str!("script/entries.js"),
    include_str!("script/details.js"),
    include_str!("script/list.js"),
    include_str!("script/summary.js"),
    include_str!("script/recording.js"),
    include_str!("script/host.js"),
    include_str!("script/main.js"),
);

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
        write!(f, "</title>\n<style>\n{STYLE}</style>\n<body>\n<noscript><pre>\n")?;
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
        write!(f, "</script>\n<script>\n\"use strict\";\n{SCRIPT}</script>\n</html>\n")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_end_its_element() {
        let text = "</script></pre></title><!--<script>&lt;\u{2028}\u{202e}\n  indented";
        let page = Page::new(text, Json::object().with(text, text), text).to_string();
        for (tag, count) in [("<script", 2), ("</script", 2), ("</pre", 1), ("</title", 1), ("<!--", 0)] {
            assert_eq!(page.matches(tag).count(), count, "{tag}");
        }
        let data = page.split("id=\"data\">").nth(1).unwrap().split("</script>").next().unwrap();
        let data: serde_json::Value = serde_json::from_str(data).unwrap();
        assert_eq!(data["document"][text], text);
        assert!(page.contains("&lt;script>&amp;lt;\\u{2028}\\u{202e}\n  indented\n</pre>"));
    }
}

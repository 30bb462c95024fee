//! Users' text, made safe to put in Markdown.

use crate::printable;

/// Escapes whatever a renderer would take for markup, a link, a mention or the end of a table cell.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for letter in printable(text).chars() {
        // GitHub makes a link of a bare address.
        let is_in_address =
            (letter == '/' && escaped.ends_with(':')) || (letter == '.' && escaped.ends_with("www"));
        if is_in_address || "\\`*_[]<>|&~#!$@".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use crate::{Align, Table};

    #[test]
    fn an_address_is_no_link() {
        let text = super::markdown_text("http://a.example/b www.example.org a::b/c.d");
        assert_eq!(text, r"http:\//a.example/b www\.example.org a::b/c.d");
    }

    #[test]
    fn a_table_keeps_its_shape_whatever_its_cells_hold() {
        let mut table = Table::new([("name", Align::Left), ("none", Align::Left), ("time", Align::Decimal)]);
        table.row(["a|<b>\n*c*", "", "1 ns"]);
        assert_eq!(table.markdown(), "| name | time |\n| --- | ---: |\n| a\\|\\<b\\>\\\\n\\*c\\* | 1 ns |\n");
    }
}

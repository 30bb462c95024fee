//! A flame graph as one SVG file, with no script and nothing to fetch.

use std::fmt::Write;

use cyclometer_output::printable;

use super::flame::{self, Bar, Kind};
use crate::view::text::{brief, counted, heading};
use crate::view::{StackCounts, Subject, Tree, View};

// In pixels.
const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 12.0;
const ROW: f64 = 17.0;
const NARROWEST_BAR: f64 = 0.3;
/// Of an 11-pixel monospace font, whose width is known without measuring.
const LETTER: f64 = 6.7;

/// Taller graphs are cut off, since viewers refuse images of much more than 32,000 pixels.
const MOST_ROWS: usize = 1500;

/// Draws `tree` with its root at the bottom. Hovering over a bar shows its full name and its cost.
pub fn svg(view: &View<'_>, tree: &Tree, title: &str) -> String {
    let span = WIDTH - 2.0 * MARGIN;
    let mut bars = flame::layout(view.named, tree, NARROWEST_BAR / span);
    let mut subtitle = heading(view, &StackCounts::of(view));
    if bars.iter().any(|bar| bar.depth >= MOST_ROWS) {
        bars.retain(|bar| bar.depth < MOST_ROWS);
        subtitle += &format!("only the outermost {MOST_ROWS} levels are drawn\n");
    }
    let rows = bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(0);
    let bottom = 44.0 + ROW * (subtitle.lines().count() + rows) as f64;
    let height = bottom + 34.0;

    let mut svg = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" \
         font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"11\" fill=\"#1c1917\">\n\
         <title>{title}</title>\n<style>g:hover rect {{ stroke: #1c1917 }}</style>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fffdf9\"/>\n\
         <text x=\"{MARGIN}\" y=\"24\" font-size=\"15\" font-weight=\"bold\">{title}</text>\n",
        title = escaped(title)
    );
    for (index, line) in subtitle.lines().enumerate() {
        let y = 42.0 + ROW * index as f64;
        let _ = writeln!(svg, "<text x=\"{MARGIN}\" y=\"{y}\" fill=\"#57534e\">{}</text>", escaped(line));
    }
    for bar in &bars {
        draw(&mut svg, view, tree, bar, bottom - ROW * (bar.depth + 1) as f64);
    }
    for (index, kind) in Kind::ALL.into_iter().enumerate() {
        let (x, y) = (MARGIN + 110.0 * index as f64, bottom + 12.0);
        let (fill, meaning) = (colour(kind, ""), kind.meaning());
        let _ =
            write!(svg, "<rect x=\"{x}\" y=\"{y}\" width=\"11\" height=\"11\" rx=\"2\" fill=\"{fill}\"/>");
        let _ = writeln!(svg, "<text x=\"{}\" y=\"{}\" fill=\"#57534e\">{meaning}</text>", x + 16.0, y + 9.5);
    }
    svg + "</svg>\n"
}

fn draw(svg: &mut String, view: &View<'_>, tree: &Tree, bar: &Bar, y: f64) {
    let node = &tree[bar.node];
    let span = WIDTH - 2.0 * MARGIN;
    let (x, width) = (MARGIN + bar.left * span, bar.width * span);
    let module = node.subject.function().and_then(|id| view.named.module_name(id));
    let _ = write!(
        svg,
        "<g><title>{}\n{}, ≈{:.2}%{}</title>\
         <rect x=\"{x:.2}\" y=\"{y}\" width=\"{:.2}\" height=\"{}\" rx=\"1.5\" fill=\"{}\"/>",
        escaped(&bar.name),
        counted(node.total.samples, "sample"),
        bar.width * 100.0,
        module.map(|module| format!(", in {}", escaped(module))).unwrap_or_default(),
        if width > 2.0 { width - 0.6 } else { width },
        ROW - 1.0,
        colour(Kind::of(view.named, node.subject), &bar.name),
    );
    if let Some(label) = label(&bar.name, node.subject, ((width - 6.0) / LETTER) as usize) {
        let _ = write!(svg, "<text x=\"{:.2}\" y=\"{}\">{}</text>", x + 3.0, y + 12.0, escaped(&label));
    }
    svg.push_str("</g>\n");
}

/// The end of a path says more than its start, so a name is shortened before it is cut.
fn label(name: &str, subject: Subject, room: usize) -> Option<String> {
    let columns = |letter: char| if letter < '\u{1100}' { 1 } else { 2 };
    let fits = |text: &str| text.chars().map(columns).sum::<usize>() <= room;
    let name = printable(name);
    if fits(&name) {
        return Some(name.into_owned());
    }
    let short =
        if subject.function().is_some() { brief(&name) } else { name.rsplit(['/', '\\']).next()?.to_owned() };
    let shortest = short.rsplit("::").next().filter(|last| !last.starts_with('{')).unwrap_or(&short);
    if let Some(whole) = [&short, shortest].into_iter().find(|text| fits(text)) {
        return Some(whole.to_owned());
    }
    let mut used = 1;
    let start = shortest.chars().take_while(|letter| {
        used += columns(*letter);
        used <= room
    });
    (room >= 3).then(|| start.chain(['…']).collect())
}

/// A shade that depends on the name alone (by FNV-1a), so a function keeps it from graph to graph.
fn colour(kind: Kind, name: &str) -> String {
    let hash =
        name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let (from, to): ([u32; 3], [u32; 3]) = match kind {
        Kind::Called => ([240, 135, 90], [252, 185, 105]),
        Kind::Inlined => ([250, 215, 120], [252, 235, 165]),
        Kind::Kernel => ([125, 175, 230], [170, 210, 242]),
        Kind::Nameless => ([200, 198, 194], [222, 220, 216]),
    };
    let part = hash >> 8 & 0xff;
    let [red, green, blue] =
        [0, 1, 2].map(|channel| from[channel] + (to[channel] - from[channel]) * part / 255);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// XML 1.0 has no way to write most control codes, or the last two code points of the first plane.
fn escaped(text: &str) -> String {
    printable(text).chars().fold(String::new(), |mut xml, letter| {
        match letter {
            '<' => xml += "&lt;",
            '>' => xml += "&gt;",
            '&' => xml += "&amp;",
            '\u{fffe}' | '\u{ffff}' => xml.extend(letter.escape_unicode()),
            _ => xml.push(letter),
        }
        xml
    })
}

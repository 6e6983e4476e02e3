//! What SVG and HTML share.

/// Colours that stay apart under the common kinds of colour blindness (Okabe and Ito's), and two
/// more.
const PALETTE: [&str; 9] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#7b3294",
    "#8c6d31",
];

pub(super) fn colour(index: usize) -> &'static str {
    PALETTE[index % PALETTE.len()]
}

/// Text that is safe inside an element or a quoted attribute.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            // XML does not allow these at all.
            _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Escaped text of at most this many characters.
pub(super) fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most {
        escape(text)
    } else {
        escape(&text.chars().take(most - 1).chain(['…']).collect::<String>())
    }
}

/// A whole picture. Its white ground keeps it readable on a dark page.
pub(super) fn svg(width: f64, height: f64, title: &str, body: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\" \
         role=\"img\" aria-label=\"{}\" font-family=\"system-ui, sans-serif\" font-size=\"11\" fill=\"#222\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n",
        escape(title)
    )
}

/// A label. `content` is already escaped.
pub(super) fn label(x: f64, y: f64, anchor: &str, attributes: &str, content: &str) -> String {
    format!(
        "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\"{attributes}>{content}</text>\n"
    )
}

pub(super) fn line(from: (f64, f64), to: (f64, f64), attributes: &str) -> String {
    format!(
        "<path d=\"M{:.1} {:.1}L{:.1} {:.1}\" {attributes}/>\n",
        from.0, from.1, to.0, to.1
    )
}

/// A heading, a paragraph of text that is not escaped yet, and content that is.
pub(super) fn section(title: &str, explanation: &str, content: &str) -> String {
    format!("<h2>{title}</h2>\n{}{content}", paragraph(explanation))
}

pub(super) fn paragraph(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("<p>{}</p>\n", escape(text))
}

/// A list of this class, unless it is empty.
pub(super) fn list(class: &str, texts: &[String]) -> String {
    if texts.is_empty() {
        return String::new();
    }
    let entries: String = texts
        .iter()
        .map(|text| format!("<li>{}</li>\n", escape(text)))
        .collect();
    format!("<ul class=\"{class}\">\n{entries}</ul>\n")
}

/// Content that stays folded until it is asked for, and is not printed.
pub(super) fn folded(summary: &str, content: &str) -> String {
    format!(
        "<details><summary>{}</summary>\n{content}</details>\n",
        escape(summary)
    )
}

pub(super) fn plots(pictures: impl IntoIterator<Item = String>) -> String {
    format!(
        "<div class=\"plots\">\n{}</div>\n",
        pictures.into_iter().collect::<String>()
    )
}

//! What a column's name says about it.

/// Names, as [`simplified`], of columns that hold person ids.
const IDS: &str = "id personid subjectid respondentid participantid responseid person subject respondent \
                   participant examinee student";
/// Names that no item has.
const FACTS: &str = "sex gender age ageyears agegroup birthyear yearofbirth country nationality ethnicity race \
                     education cohort female male \
                     progress finished durationinseconds startdate enddate recordeddate ipaddress emailaddress email \
                     firstname lastname surname locationlatitude locationlongitude externalreference \
                     distributionchannel userlanguage timetaken timestamp lastpage";
/// Names that are a fact's or an item's: a symptom scale may well ask about weight.
const PERHAPS_FACTS: &str = "w weight weights wt group class school site wave year grade status state region language \
                             condition form booklet income time date duration religion married hand";
/// Words in the names of totals.
const TOTALS: &str = "total tot sum sumscore totalscore mean average avg";

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

/// A name in lower case, with only its letters and digits.
pub fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_id(name: &str) -> bool {
    let suffixed = ["_id", " id", ".id", "-id"].iter().any(|suffix| name.to_lowercase().ends_with(suffix));
    suffixed || lists(IDS, &simplified(name))
}

/// Whether this is the name that R, readr or pandas give to a column of row numbers.
pub fn is_unnamed(name: &str) -> bool {
    matches!(name, "" | "...1") || name.starts_with("Unnamed: ")
}

pub fn is_fact(name: &str) -> bool {
    lists(FACTS, &simplified(name))
}

/// Whether a column may hold ids if its values all differ. Times and durations differ by chance.
pub fn may_be_id(name: &str) -> bool {
    !is_fact(name) || ["name", "mail"].iter().any(|word| simplified(name).contains(word))
}

pub fn is_perhaps_fact(name: &str) -> bool {
    lists(PERHAPS_FACTS, &simplified(name))
}

/// Such as `total`, `anxiety_sum`, or Moodle's `Grade/10.00`. A sentence with such a word is an item's text.
pub fn is_total(name: &str) -> bool {
    const LONGEST: usize = 3;
    let lower = name.to_lowercase();
    let words: Vec<&str> =
        lower.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let has_total = words.len() <= LONGEST && words.iter().any(|word| lists(TOTALS, word));
    has_total || lower.starts_with("grade/") || lower == "score"
}

/// Whether a survey tool made the column: Qualtrics' display orders, timers and "other" texts,
/// SurveyMonkey's custom data, or REDCap's completion flags.
pub fn is_bookkeeping(name: &str) -> bool {
    const ENDINGS: [&str; 7] =
        ["_TEXT", "_DO", "_First Click", "_Last Click", "_Page Submit", "_Click Count", "_complete"];
    name.contains("_DO_")
        || name.starts_with("Custom Data")
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether the name has a number in it, as most items' names do.
pub fn is_numbered(name: &str) -> bool {
    name.contains(|c: char| c.is_ascii_digit())
}

/// Whether a cell labels a row of averages or totals.
pub fn is_summary_label(text: &str) -> bool {
    const LABELS: &str = "average averages overallaverage groupaverage mean means median total totals grandtotal \
                          sum sd stdev standarddeviation min max count";
    lists(LABELS, &simplified(text))
}

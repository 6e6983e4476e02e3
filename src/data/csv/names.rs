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
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The runs of letters in a name, in lower case.
pub fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

pub fn is_id(name: &str) -> bool {
    let suffixed = ["_id", " id", ".id", "-id"]
        .iter()
        .any(|suffix| name.to_lowercase().ends_with(suffix));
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
    !is_fact(name)
        || ["name", "mail"]
            .iter()
            .any(|word| simplified(name).contains(word))
}

pub fn is_perhaps_fact(name: &str) -> bool {
    lists(PERHAPS_FACTS, &simplified(name))
}

/// The fact in a name that also has a question's number, such as `Q16_sex`.
pub fn numbered_fact(name: &str) -> Option<String> {
    let mut words = words(name);
    words
        .pop()
        .filter(|word| is_numbered(name) && words.len() <= 1 && lists(FACTS, word))
}

/// Such as `Q1_time`.
pub fn is_timer(name: &str) -> bool {
    words(name)
        .last()
        .is_some_and(|word| lists("time rt duration latency elapsed seconds secs ms", word))
}

/// Whether this is what a table of frequencies calls its counts.
pub fn is_count(name: &str) -> bool {
    lists("freq frequency count counts", &simplified(name))
}

/// Such as `total`, `anxiety_sum`, or Moodle's `Grade/10.00`. A sentence with such a word is an
/// item's text.
pub fn is_total(name: &str) -> bool {
    const LONGEST: usize = 3;
    let lower = name.to_lowercase();
    let words = words(name);
    let has_total = words.len() <= LONGEST && words.iter().any(|word| lists(TOTALS, word));
    has_total || lower.starts_with("grade/") || lower == "score"
}

/// Whether a survey tool made the column: Qualtrics' display orders, timers and "other" texts,
/// SurveyMonkey's custom data, or REDCap's completion flags.
pub fn is_bookkeeping(name: &str) -> bool {
    const ENDINGS: [&str; 7] = [
        "_TEXT",
        "_DO",
        "_First Click",
        "_Last Click",
        "_Page Submit",
        "_Click Count",
        "_complete",
    ];
    const STARTS: [&str; 4] = [
        "Custom Data",
        "Q_Recaptcha",
        "Q_RelevantID",
        "Q_TotalDuration",
    ];
    name.contains("_DO_")
        || STARTS.iter().any(|start| name.starts_with(start))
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
    lists(LABELS, &simplified(text)) || is_key_label(text)
}

/// Whether a summary's label is also a person's name, initials or group.
pub fn may_label_a_person(text: &str) -> bool {
    lists("max min sd average", &simplified(text))
}

/// Whether a cell labels a gradebook's row of full marks or right answers.
pub fn is_key_label(text: &str) -> bool {
    const LABELS: &str = "pointspossible possiblepoints maxpoints maximumpoints maxscore maximumscore maxmarks \
                          maximummarks fullmarks outof answerkey";
    lists(LABELS, &simplified(text))
}

/// Whether a cell is one of the usual answers on a rating scale.
pub fn is_rating(text: &str) -> bool {
    const RATINGS: &str = "never rarely seldom sometimes often always stronglydisagree disagree agree stronglyagree \
                           notatall alittle alittlebit moderately quiteabit extremely";
    lists(RATINGS, &simplified(text))
}

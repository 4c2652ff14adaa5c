//! Gives each placeholder in an edited file its own secret back.
//!
//! All placeholders look alike, so the text around one has to tell which secret it stands for.
//! Where it does not, the edit is refused: a wrong password in the right place is worse than no
//! patch.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::lines::{Edit, diff, follow};
use crate::redact::{PLACEHOLDER, Redactor};

/// What is wrong with the line of the edited file that has this index.
#[derive(Debug, PartialEq)]
pub enum SecretProblem {
    /// It is not certain which secret its placeholder stands for.
    Uncertain(usize),
    /// Its secret would no longer be recognised, so the next review would send it to a model.
    Exposed(usize),
}

/// An edit of a file that may have placeholders.
pub struct RedactedEdit<'a> {
    pub old: &'a [&'a str],
    pub new: &'a [&'a str],
    /// Each line of `old` as the real file has it. None if that has changed since.
    pub real: &'a [Option<&'a str>],
}

/// A line with its secrets, and the index of the old line that they are from.
struct Restored {
    text: String,
    source: usize,
}

/// One placeholder of an old line that the edit has taken away.
struct FreeSecret<'a> {
    line: usize,
    /// The text between the start of the line, or the placeholder before, and this one.
    lead: &'a str,
    value: Option<&'a str>,
}

impl<'a> RedactedEdit<'a> {
    /// The lines of `old` with their secrets, as far as those are known.
    pub fn real_old(&self) -> Vec<&'a str> {
        let lines = self.old.iter().zip(self.real);
        lines.map(|(old, real)| real.unwrap_or(old)).collect()
    }

    /// The lines of `new` with their secrets. A line keeps a placeholder only if the edit leaves it
    /// alone, or if the real file has that very text.
    pub fn real_new(&self, redactor: &Redactor) -> Result<Vec<String>, SecretProblem> {
        let edits = diff(self.old, self.new);
        let mut restored = BTreeMap::new();
        let mut edited = Vec::new();
        let old_groups = group_by_text(self.old);
        for (text, indices) in group_by_text(self.new) {
            match old_groups.get(text) {
                Some(sources) => restored.extend(self.restore_same(&edits, sources, &indices)?),
                None => edited.extend(indices),
            }
        }

        let mut free = self.free_secrets(&restored);
        edited.sort_unstable();
        for index in edited {
            let line = self.restore_edited(&edits, index, &mut free);
            restored.insert(index, line.ok_or(SecretProblem::Uncertain(index))?);
        }
        self.check_for_garbled_placeholders(&edits, &free)?;

        let mut lines: Vec<String> = self.new.iter().map(|line| (*line).to_owned()).collect();
        for (index, line) in &restored {
            lines[*index].clone_from(&line.text);
        }
        if !restored.is_empty() {
            // A later review may not know the values that this one does.
            for redactor in [redactor, &Redactor::default()] {
                self.check_still_hidden(&lines, &restored, redactor)?;
            }
        }
        Ok(lines)
    }

    /// Restores the new lines at `indices`, which read as the old lines at `sources` do but for
    /// their indentation.
    fn restore_same(
        &self,
        edits: &[Edit],
        sources: &[usize],
        indices: &[usize],
    ) -> Result<Vec<(usize, Restored)>, SecretProblem> {
        let kept: HashMap<usize, usize> = sources
            .iter()
            .filter_map(|source| Some((follow(edits, *source)?, *source)))
            .collect();
        let real = |source: &usize| self.real[*source].map(str::trim);
        let are_alike = sources.iter().all(|other| real(other) == real(&sources[0]));
        let positions = if are_alike {
            Vec::new()
        } else {
            self.match_by_position(sources, indices)
        };
        let mut unused = sources
            .iter()
            .filter(|source| follow(edits, **source).is_none());

        let mut restored = Vec::new();
        for (nth, index) in indices.iter().copied().enumerate() {
            let source = match kept.get(&index) {
                Some(source) if are_alike || positions[nth].contains(&Some(*source)) => {
                    let text = self.real[*source].unwrap_or(self.new[index]).to_owned();
                    restored.push((
                        index,
                        Restored {
                            text,
                            source: *source,
                        },
                    ));
                    continue;
                }
                Some(_) => None,
                None if are_alike => unused.next().copied(),
                None => positions[nth][0].filter(|source| follow(edits, *source).is_none()),
            };
            let line = source.and_then(|source| {
                let secrets = secrets_of(self.old[source], self.real[source]?)?;
                let text = fill(self.new[index], &secrets);
                Some(Restored { text, source })
            });
            restored.push((index, line.ok_or(SecretProblem::Uncertain(index))?));
        }
        Ok(restored)
    }

    /// For lines that look the same and hold different secrets: which of `sources` is at the same
    /// position as each of `indices`. The first answer counts from the lines that both versions
    /// have once, and the second from those that each version has once.
    fn match_by_position(&self, sources: &[usize], indices: &[usize]) -> Vec<[Option<usize>; 2]> {
        let in_old = unique_lines(self.old);
        let in_new = unique_lines(self.new);
        let in_both = &in_old & &in_new;
        let mut matches = vec![[None; 2]; indices.len()];
        let landmarks = [(&in_both, &in_both), (&in_old, &in_new)];
        for (answer, (old_landmarks, new_landmarks)) in landmarks.into_iter().enumerate() {
            let old = group_by_landmark(self.old, sources, old_landmarks);
            for (landmark, group) in group_by_landmark(self.new, indices, new_landmarks) {
                if let Some(old_group) = old.get(&landmark)
                    && old_group.len() == group.len()
                {
                    for (nth, old_nth) in group.iter().zip(old_group) {
                        matches[*nth][answer] = Some(sources[*old_nth]);
                    }
                }
            }
        }
        matches
    }

    fn free_secrets(&self, restored: &BTreeMap<usize, Restored>) -> Vec<FreeSecret<'a>> {
        let used: HashSet<usize> = restored.values().map(|line| line.source).collect();
        let mut free = Vec::new();
        for (line, text) in self.old.iter().enumerate() {
            if used.contains(&line) || !text.contains(PLACEHOLDER) {
                continue;
            }
            let secrets = self.real[line].and_then(|real| secrets_of(text, real));
            for (nth, lead) in leads(text).into_iter().enumerate() {
                let value = secrets.as_ref().map(|secrets| secrets[nth]);
                free.push(FreeSecret { line, lead, value });
            }
        }
        free
    }

    /// Restores a line that the old version does not have, from the secrets that are `free`.
    fn restore_edited(
        &self,
        edits: &[Edit],
        index: usize,
        free: &mut Vec<FreeSecret<'a>>,
    ) -> Option<Restored> {
        let edit = edits.iter().find(|edit| edit.after.contains(&index))?;
        let mut secrets = Vec::new();
        let mut source = 0;
        for lead in leads(self.new[index]) {
            let secret = free.remove(find_own_secret(lead, edit, free)?);
            let value = secret.value?;
            // In other quotes, a character such as `$` or `"` would mean something else.
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./+=".contains(c);
            if lead.chars().last() != secret.lead.chars().last() && !value.chars().all(is_plain) {
                return None;
            }
            secrets.push(value);
            source = secret.line;
        }
        let text = fill(self.new[index], &secrets);
        Some(Restored { text, source })
    }

    /// Refuses a line such as `key = "<redacted>"` in the place of a secret.
    fn check_for_garbled_placeholders(
        &self,
        edits: &[Edit],
        free: &[FreeSecret],
    ) -> Result<(), SecretProblem> {
        let mentions = |line: &str| {
            let rest = line.replace(PLACEHOLDER, "");
            rest.to_lowercase().contains("redacted")
        };
        for edit in edits {
            if free.iter().any(|secret| edit.before.contains(&secret.line))
                && !self.old[edit.before.clone()]
                    .iter()
                    .any(|line| mentions(line))
                && let Some(index) = edit.after.clone().find(|index| mentions(self.new[*index]))
            {
                return Err(SecretProblem::Uncertain(index));
            }
        }
        Ok(())
    }

    fn check_still_hidden(
        &self,
        real_new: &[String],
        restored: &BTreeMap<usize, Restored>,
        redactor: &Redactor,
    ) -> Result<(), SecretProblem> {
        let count = |line: &str| line.matches(PLACEHOLDER).count();
        let shown_bytes = |line: &str| line.len() - count(line) * PLACEHOLDER.len();
        let before = redactor.text(&self.real_old().join("\n"));
        let before: Vec<&str> = before.split('\n').collect();
        let after = redactor.text(&real_new.join("\n"));
        let after: Vec<&str> = after.split('\n').collect();
        for (index, line) in restored {
            let new = self.new[*index];
            let hides_fewer = count(after[*index]) < count(before[line.source]).min(count(new));
            // Without its context, only a part of a secret may still be recognised.
            let shows_more = before[line.source] == self.old[line.source]
                && shown_bytes(after[*index]) > shown_bytes(new);
            if hides_fewer || shows_more {
                return Err(SecretProblem::Exposed(*index));
            }
        }
        Ok(())
    }
}

/// Which of `free` belongs after `lead`: the only one that had the same text before it, or else the
/// same name, or else was in the same statement.
fn find_own_secret(lead: &str, edit: &Edit, free: &[FreeSecret]) -> Option<usize> {
    let is_in_place = |secret: &FreeSecret| edit.before.contains(&secret.line);
    let has_same_lead = |secret: &FreeSecret| secret.lead.trim() == lead.trim();
    let has_same_name = |secret: &FreeSecret| {
        let words = words_of(lead);
        let name = words_of(names_in(secret.lead).last().unwrap_or_default());
        !name.is_empty() && name.iter().all(|word| words.contains(word))
    };
    let has_same_start = |secret: &FreeSecret| {
        let start: Vec<&str> = names_in(lead).take(2).collect();
        is_in_place(secret) && start.len() == 2 && names_in(secret.lead).take(2).eq(start)
    };
    let tests: [&dyn Fn(&FreeSecret) -> bool; 3] =
        [&has_same_lead, &has_same_name, &has_same_start];
    for test in tests {
        let mut found: Vec<usize> = (0..free.len()).filter(|nth| test(&free[*nth])).collect();
        if found.is_empty() {
            continue;
        }
        if found.len() > 1 {
            found.retain(|nth| is_in_place(&free[*nth]));
        }
        return if found.len() == 1 { found.pop() } else { None };
    }
    None
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|name| !name.is_empty())
}

fn words_of(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// The indices of the lines that have a placeholder, by their trimmed text.
fn group_by_text<'a>(lines: &[&'a str]) -> BTreeMap<&'a str, Vec<usize>> {
    let mut groups: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, line) in lines.iter().enumerate() {
        if line.contains(PLACEHOLDER) {
            groups.entry(line.trim()).or_default().push(index);
        }
    }
    groups
}

/// Positions in `indices`, by the nearest of `landmarks` above each of these lines.
fn group_by_landmark<'a>(
    lines: &[&'a str],
    indices: &[usize],
    landmarks: &HashSet<&str>,
) -> HashMap<Option<&'a str>, Vec<usize>> {
    let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
    let mut landmark = None;
    let mut searched = 0;
    for (nth, index) in indices.iter().enumerate() {
        let mut above = lines[searched..*index].iter().map(|line| line.trim());
        landmark = above.rfind(|line| landmarks.contains(line)).or(landmark);
        searched = *index;
        groups.entry(landmark).or_default().push(nth);
    }
    groups
}

/// The trimmed lines that are there only once, and have a word but no placeholder.
fn unique_lines<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for line in lines {
        if line.contains(char::is_alphanumeric) && !line.contains(PLACEHOLDER) {
            *counts.entry(line.trim()).or_default() += 1;
        }
    }
    counts.retain(|_, count| *count == 1);
    counts.into_keys().collect()
}

/// The text before each placeholder of `line`.
fn leads(line: &str) -> Vec<&str> {
    let mut parts: Vec<&str> = line.split(PLACEHOLDER).collect();
    parts.pop();
    parts
}

/// What `real` has in the place of each placeholder of `shown`. None if it can be read in two ways.
fn secrets_of<'a>(shown: &str, real: &'a str) -> Option<Vec<&'a str>> {
    let parts: Vec<&str> = shown.split(PLACEHOLDER).collect();
    let [first, between @ .., last] = &parts[..] else {
        return None;
    };
    let inner = real.strip_prefix(first)?.strip_suffix(last)?;

    let mut from_left = Vec::new();
    let mut rest = inner;
    for part in between {
        let (secret, after) = rest.split_once(part)?;
        from_left.push(secret);
        rest = after;
    }
    from_left.push(rest);

    let mut rest = inner;
    for (part, expected) in between.iter().rev().zip(from_left.iter().rev()) {
        let (before, secret) = rest.rsplit_once(part)?;
        if secret != *expected {
            return None;
        }
        rest = before;
    }
    Some(from_left)
}

fn fill(line: &str, secrets: &[&str]) -> String {
    let mut filled = String::new();
    for (nth, part) in line.split(PLACEHOLDER).enumerate() {
        filled.push_str(part);
        filled.push_str(secrets.get(nth).unwrap_or(&""));
    }
    filled
}

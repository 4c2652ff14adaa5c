//! Reads lcov and Cobertura data, for the added lines that no test runs.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};

use quick_xml::events::{BytesStart, Event};

use crate::encoding::decode_document;
use crate::model::{Change, Head, Layer, LineKind, Supplied};

const USUAL_PLACES: [&str; 7] = [
    "lcov.info",
    "coverage.lcov",
    "coverage/lcov.info",
    "target/lcov.info",
    "coverage.xml",
    "cobertura.xml",
    "coverage/cobertura-coverage.xml",
];
/// Bytes.
const LARGEST: u64 = 128 << 20;

/// Whether each measured line was run, by the path that the data gives.
type Hits = HashMap<String, BTreeMap<u32, bool>>;

pub fn supply(change: &Change, named: &[PathBuf], supplied: &mut Supplied) {
    let root = change.info.root.as_deref();
    // Only the work tree can be what lying data was measured on.
    let lying = root.filter(|_| named.is_empty() && change.info.head == Head::WorkTree);
    let lying = lying
        .into_iter()
        .flat_map(|root| USUAL_PLACES.map(|place| root.join(place)));
    let lying: Vec<PathBuf> = lying
        .filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file()))
        .collect();
    let mut measured: BTreeMap<&str, BTreeMap<u32, bool>> = BTreeMap::new();
    for path in named.iter().chain(&lying) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut gap = |why: &str| {
            supplied
                .gaps
                .push((Layer::Coverage, format!("{name} {why}")))
        };
        let hits = match read(path) {
            Ok(hits) => hits,
            Err(why) => {
                gap(&why);
                continue;
            }
        };
        let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        let (index, mut known, mut stale) = (by_name(&hits), 0, 0);
        for file in &change.files {
            let Some(lines) = find(&index, root, &file.path).map(|path| &hits[path]) else {
                continue;
            };
            known += 1;
            if lying.contains(path)
                && root.is_some_and(|root| modified(&root.join(&file.path)) > modified(path))
            {
                stale += 1;
                continue;
            }
            let own = measured.entry(&file.path).or_default();
            lines
                .iter()
                .for_each(|(line, is_run)| *own.entry(*line).or_default() |= is_run);
        }
        if stale > 0 {
            gap(&format!(
                "is older than {}, and is not used there",
                crate::model::count(stale, "changed file")
            ));
        } else if known == 0 && lying.is_empty() {
            gap("names no changed file");
        }
    }
    for (file, lines) in change
        .files
        .iter()
        .filter_map(|file| Some((file, measured.get(&*file.path)?)))
    {
        let added = file
            .hunks
            .iter()
            .flat_map(|hunk| hunk.lines())
            .filter(|line| line.kind == LineKind::Added);
        let untested = added
            .filter_map(|line| line.new)
            .filter(|line| lines.get(line) == Some(&false));
        supplied
            .untested
            .insert(file.path.clone(), untested.collect());
    }
}

fn read(path: &Path) -> Result<Hits, String> {
    let mut bytes = Vec::new();
    let size =
        std::fs::File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
    if size.map_err(|error| format!("cannot be read: {error}"))? as u64 > LARGEST {
        return Err(format!("has over {} MB", LARGEST >> 20));
    }
    parse(&decode_document(&bytes))
}

fn parse(text: &str) -> Result<Hits, String> {
    let hits = if text.trim_start().starts_with('<') {
        cobertura(text)?
    } else {
        lcov(text)
    };
    Some(hits)
        .filter(|hits| !hits.is_empty())
        .ok_or_else(|| "is neither lcov nor Cobertura data".into())
}

fn lcov(text: &str) -> Hits {
    let (mut hits, mut path) = (Hits::new(), None);
    for (key, value) in text
        .split(['\n', '\r'])
        .filter_map(|line| line.trim().split_once(':'))
    {
        let mut fields = value.split(',');
        match (key, &path) {
            ("SF", _) => path = Some(tidy(value)),
            ("DA", Some(path)) => note(&mut hits, path, fields.next(), fields.next()),
            _ => {}
        }
    }
    hits
}

/// No DTD is loaded, and no entity but those of XML itself.
fn cobertura(text: &str) -> Result<Hits, String> {
    let (mut reader, mut hits, mut path, mut sources) = (
        quick_xml::Reader::from_str(text),
        Hits::new(),
        None,
        Vec::new(),
    );
    let attribute = |tag: &BytesStart, name| {
        let value = tag.try_get_attribute(name).ok()??;
        Some(
            value
                .normalized_value(quick_xml::XmlVersion::Implicit1_0)
                .ok()?
                .into_owned(),
        )
    };
    loop {
        match reader
            .read_event()
            .map_err(|error| format!("is no sound XML: {error}"))?
        {
            Event::Start(tag) if tag.name().as_ref() == "source" => {
                sources.extend(
                    reader
                        .read_text(tag.name())
                        .ok()
                        .map(|source| tidy(&source)),
                );
            }
            Event::Start(tag) | Event::Empty(tag) => match (tag.name().as_ref(), &path) {
                // Only with a single source is it known which one a name starts from.
                ("class", _) => {
                    path =
                        attribute(&tag, "filename").map(|name| match (&sources[..], tidy(&name)) {
                            ([source], name)
                                if !name.starts_with('/') && !["", "."].contains(&&**source) =>
                            {
                                format!("{}/{name}", source.trim_end_matches('/'))
                            }
                            (_, name) => name,
                        });
                }
                ("line", Some(path)) => note(
                    &mut hits,
                    path,
                    attribute(&tag, "number").as_deref(),
                    attribute(&tag, "hits").as_deref(),
                ),
                _ => {}
            },
            Event::Eof => return Ok(hits),
            _ => {}
        }
    }
}

fn note(hits: &mut Hits, path: &str, line: Option<&str>, count: Option<&str>) {
    if let Some((line, count)) = line
        .and_then(|line| line.trim().parse().ok())
        .zip(count.and_then(|it| it.trim().parse::<f64>().ok()))
    {
        *hits
            .entry(path.into())
            .or_default()
            .entry(line)
            .or_default() |= count != 0.0;
    }
}

fn tidy(path: &str) -> String {
    path.trim()
        .replace('\\', "/")
        .replace("/./", "/")
        .trim_start_matches("./")
        .into()
}

fn by_name(hits: &Hits) -> HashMap<&str, Vec<&str>> {
    let mut index: HashMap<_, Vec<_>> = HashMap::new();
    hits.keys().for_each(|path| {
        index
            .entry(path.rsplit('/').next().unwrap_or_default())
            .or_default()
            .push(path.as_str())
    });
    index
}

/// The data's name for `path`. It may have been measured in another checkout, or from a folder
/// further in.
fn find<'a>(
    index: &HashMap<&str, Vec<&'a str>>,
    root: Option<&Path>,
    path: &str,
) -> Option<&'a str> {
    let names = index.get(path.rsplit('/').next()?)?;
    let ends_with = |long: &str, short: &str| {
        long.strip_suffix(short)
            .is_some_and(|rest| rest.ends_with('/'))
    };
    let is_this =
        |name: &str| name == path || root.is_some_and(|root| Path::new(name) == root.join(path));
    // A name that ends in the whole path of another file here means that one.
    let is_another = |name: &str| {
        let mut tails =
            std::iter::once(name).chain(name.match_indices('/').map(|(at, _)| &name[at + 1..]));
        root.is_some_and(|root| {
            tails
                .find(|tail| !tail.starts_with('/') && root.join(tail).is_file())
                .is_some_and(|tail| tail != path)
        })
    };
    let mut fitting = names
        .iter()
        .copied()
        .filter(|name| (ends_with(name, path) || ends_with(path, name)) && !is_another(name));
    names
        .iter()
        .copied()
        .find(|name| is_this(name))
        .or_else(|| fitting.next().filter(|_| fitting.next().is_none()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn untested(data: &str, path: &str) -> Option<Vec<u32>> {
        let hits = parse(data).unwrap();
        let lines = &hits[find(&by_name(&hits), None, path)?];
        Some(
            lines
                .iter()
                .filter(|(_, is_run)| !**is_run)
                .map(|(line, _)| *line)
                .collect(),
        )
    }

    #[test]
    fn a_line_is_untested_only_if_it_was_measured_and_no_record_ran_it() {
        let lcov = "TN:\r\nSF:/ci/shop/a.py\r\nDA:1,0\r\nDA:2,0,x\r\nDA:x\r\nend_of_record\r\nSF:/ci/shop/a.py\r\nDA:1,7\r\n";
        let xml = r#"<?xml version="1.0"?><!DOCTYPE coverage SYSTEM "x.dtd"><coverage><sources><source>/ci/shop</source></sources>
            <class filename="a.py"><line number="1" hits="0"/><line hits="0" number="2"/></class>
            <class filename="a.py"><line number="1" hits="3"/></class></coverage>"#;
        for data in [lcov, xml] {
            assert_eq!(
                [untested(data, "shop/a.py"), untested(data, "other/a.py")],
                [Some(vec![2]), None]
            );
        }
        assert_eq!(
            untested("SF:x/a.py\nDA:1,0\nSF:y/a.py\nDA:1,0\n", "a.py"),
            None
        );
        assert!(
            ["", "{}", "<a><b></a>"]
                .iter()
                .all(|data| parse(data).is_err())
        );
    }
}

//! How much a name alone says about which definition it means.

/// Names that many types and libraries define, in lower case and without underscores.
const COMMON: &str = "add all any append apply asref asstr build call check clear clone close cmp \
    collect contains copy count create data default delete drop end eq equals error execute \
    extend filter find first flush fmt foreach format from get handle has hash id index init \
    insert into isempty items iter join key keys kind last len length list load lock log main map \
    match max message min name new next open parse path pop process push put read remove render \
    replace reset resolve run save send set size sort split start startswith state stop string \
    test text tostring trim type update value values write";

pub fn is_common(name: &str) -> bool {
    let plain = plain(name);
    COMMON.split_whitespace().any(|common| common == plain)
}

/// Whether `name` has several words, like `max_size` or `maxSize`, and so is unlikely to occur by
/// chance.
pub fn is_distinctive(name: &str) -> bool {
    let has_several_words =
        name.trim_matches('_').contains('_') || name.chars().skip(1).any(char::is_uppercase);
    has_several_words && !is_common(name)
}

/// Whether `receiver` ends in the name of `owner` in any spelling, as `my_cart` does in `Cart`.
pub fn is_named_after(receiver: &str, owner: &str) -> bool {
    plain(receiver).ends_with(&plain(owner))
}

fn plain(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

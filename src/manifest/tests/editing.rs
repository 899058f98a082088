use serde_json::json;

use super::*;

/// Asks for the value of `after`, and expects exactly its text.
#[track_caller]
fn assert_becomes(before: &str, after: &str) {
    for newline in ["\n", "\r\n"] {
        let before = before.replace('\n', newline);
        let after = after.replace('\n', newline);
        let mut manifests = read(&before);
        for (index, wanted) in values(&read(&after)).iter().enumerate() {
            manifests.replace(ItemId(index), wanted).unwrap();
        }
        assert_eq!(rendered(&manifests, Format::AsRead), after);
    }
}

#[track_caller]
fn assert_edit(before: &str, after: &str) {
    assert_becomes(&format!("{HEAD}{before}"), &format!("{HEAD}{after}"));
}

#[test]
fn scalars_keep_their_quotes_and_comments() {
    assert_edit("a:   'x' # é\nb: \"x\"\nc: ${C}\nd: 1", "a:   'z' # é\nb: \"z\"\nc: ${C}\nd: \"on\"");
}

#[test]
fn new_keys_follow_the_documents_indentation() {
    assert_edit(
        "a:\n    b:\n      - 1\n# end\n",
        "a:\n    b:\n      - 1\n    c:\n        d:\n          - 2\n# end\n",
    );
}

#[test]
fn comments_stay_with_their_list_items() {
    assert_edit(
        "l:\n- a: 1 # one\n- a: 2 # two\n  b: 2\n",
        "l:\n- c: 0\n- a: 1 # one\n- a: 3 # two\n  b: 2\n",
    );
    assert_edit(
        "l:\n- a: 1\n  b: 2 # two\n# next\n- x\n- z # last\n",
        "l:\n- b: 2 # two\n# next\n- z # last\n",
    );
}

#[test]
fn empty_values_are_filled_and_emptied() {
    let empty = "a: {} # one\nb: []\nc: null\n";
    let filled = "a: # one\n  k: 1\nb:\n- 1\nc:\n  k: 1\n";
    assert_edit(empty, filled);
    assert_edit(filled, empty);
    assert_edit("a: # one\nb:\n", "a: 1 # one\nb: 2\n");
}

#[test]
fn flow_style_stays_flow() {
    assert_edit("a: { b: 1, c: [p, q] }\n", "a: { c: [o, p, 'fd00::1'], d: {e: 1} }\n");
    assert_edit("a: [\n  p, # one\n  q # two\n]\n", "a: [\n  p, # one\n  q, # two\n  r\n]\n");
}

#[test]
fn a_literal_block_changes_by_one_line() {
    let before = "a: | # pod\n     env:\n     \n       value: ${IP}\n\n# next\nb: 1\n";
    assert_edit(before, &before.replace("${IP}", "10.0.0.5"));
}

#[test]
fn a_new_block_does_not_swallow_a_comment() {
    let list = |value| format!("apiVersion: v1\nkind: AList\nitems:\n- a: {value}\n      # deep\n- a: 2\n");
    assert_becomes(&list("1"), &list("\"p\\nq\\n\""));
}

#[test]
fn an_edit_under_an_anchor_or_alias_changes_nothing_else() {
    assert_edit("a: &x\n  k: 1\nb: *x\n", "a: &x\n  k: 2\nb:\n  k: 1\n");
    assert_edit("a: &x\n  k: 1\nb: *x\nc: *x\n", "a: &x\n  k: 1\nb:\n  k: 2\nc: *x\n");
    assert_edit("a: &x {k: 1}\nb:\n  <<: *x\n", "a: &x {k: 1}\nb:\n  <<: *x\n  k: 2\n");
    assert_edit("a: &x {k: 1}\nb:\n  <<: *x\n", "a: &x {k: 2}\nb:\n  k: 1\n");
    let list = |items| format!("apiVersion: v1\nkind: AList\nitems:\n{items}");
    assert_becomes(&list("- a: &x 1\n- a: *x\n"), &list("- a: 2\n- a: 1\n").replace("a: 2", "a: &x 2"));
}

#[test]
fn json_keeps_its_layout() {
    let object = |rest| format!("{{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"A\",\n{rest}\n}}\n");
    assert_becomes(
        &object("\t\"a\": [],\n\t\"b\": 1"),
        &object("\t\"a\": [\n\t\t1\n\t],\n\t\"c\": {\n\t\t\"d\": \"x\"\n\t}"),
    );
    assert_becomes(
        r#"{"apiVersion":"v1","kind":"A","a":"\ud83d\ude00"}"#,
        r#"{"apiVersion":"v1","kind":"A","a":"\ud83d\ude00","b":[1]}"#,
    );
}

#[test]
fn a_refused_edit_changes_nothing() {
    let mut manifests = read(HEAD);
    assert!(manifests.replace(ItemId(0), &json!([1])).is_err());
    assert_eq!(rendered(&manifests, Format::AsRead), HEAD);
}

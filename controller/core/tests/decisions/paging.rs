//! The cursor over a list.

use runwitness_core::google::{pages::Cursor, reply::ReadError};

use crate::prelude::*;

fn cursor() -> Cursor {
    Cursor::executions(&wanted_job(&[profile(), intent()]).place, "migrate")
}

fn uids(cursor: &mut Cursor, page: Value) -> Vec<Value> {
    let items = cursor.advance(&Ok(page.to_string().into())).unwrap();
    items.iter().map(|item| item["uid"].clone()).collect()
}

#[test]
fn an_empty_page_with_a_token_does_not_end_a_list() {
    let mut cursor = cursor();
    assert!(uids(&mut cursor, json!({"nextPageToken": "a+b/c="})).is_empty());
    assert!(cursor.request().unwrap().path.ends_with("&pageToken=a%2Bb%2Fc%3D"));
    assert!(uids(&mut cursor, json!({})).is_empty());
    assert_eq!(cursor.request(), None);
}

#[test]
fn an_item_that_comes_again_is_given_once() {
    let mut cursor = cursor();
    assert_eq!(
        uids(&mut cursor, json!({"executions": [{"uid": "a"}, {"uid": "b"}], "nextPageToken": "1"})),
        ["a", "b"]
    );
    assert_eq!(uids(&mut cursor, json!({"executions": [{"uid": "b"}, {"uid": "c"}]})), ["c"]);
}

#[test]
fn a_page_that_is_too_large_is_asked_for_again_at_half_the_size_until_one_item_is_too_large() {
    let mut cursor = cursor();
    for size in [50, 25, 12, 6, 3] {
        assert!(cursor.request().unwrap().path.contains(&format!("pageSize={size}&")));
        assert_eq!(cursor.advance(&Err(ReadError::TooLarge)), Ok(Vec::new()));
    }
    assert!(cursor.advance(&Err(ReadError::TooLarge)).is_err());
}

#[test]
fn a_token_that_repeats_ends_the_list_with_an_error() {
    let mut cursor = cursor();
    uids(&mut cursor, json!({"nextPageToken": "1"}));
    assert!(cursor.advance(&Ok(br#"{"nextPageToken": "1"}"#.to_vec())).is_err());
}

#[test]
fn a_reply_that_is_no_list_is_not_an_empty_list() {
    for reply in ["[]", "null", r#"{"error": {"code": 500}}"#, r#"{"executions": 1}"#, "<html>"] {
        assert!(cursor().advance(&Ok(reply.into())).is_err(), "{reply}");
    }
}

//! `http_request`.

use super::*;

fn request(arguments: Value) -> (&'static str, Value) {
    ("http_request", arguments)
}

#[test]
fn a_request_goes_out_as_given_and_its_headers_stay_with_their_site() {
    let other = Site::start(|_| Reply::json(&json!({"id": 7})).status(201).header("x-left", "9"));
    let other_url = other.url("/made");
    let site = Site::start(move |request| match request.target.as_str() {
        "/old" => Reply::redirect(307, "/new"),
        _ => Reply::redirect(303, &other_url),
    });
    let call = request(json!({"url": site.url("/old"), "method": "put", "headers": {"X-Key": "k"}, "body": {"a": 1}}));
    let [made] = Home::new().call(&[&site.listed(), &other.listed()], [call]);
    made.assert("ok", &["HTTP 201 Created\n<untrusted", "x-left: 9\n\n{\"id\":7}"]);
    assert_eq!(site.seen().len(), 2);
    for seen in site.seen() {
        assert_eq!([seen.method, seen.body], ["PUT", "{\"a\":1}"]);
        assert!(seen.headers.contains("x-key: k") && seen.headers.contains("content-type: application/json"));
    }
    let last = other.seen().remove(0);
    assert!(last.method == "GET" && last.body.is_empty() && !last.headers.contains("x-key"), "{last:?}");
}

#[test]
fn a_download_is_a_new_file_under_the_file_policy() {
    let site = Site::start(|request| match request.target.as_str() {
        "/gone" => Reply::html("gone").status(410),
        _ => Reply::new("application/zip", [0, 1, 255]),
    });
    let home = Home::new();
    home.write("mine", "kept");
    let save = |path, to| request(json!({"url": site.url(path), "output_path": to}));
    let calls = [save("/", ""), save("/", "new/a.zip"), save("/", "mine"), save("/", "../outside"), save("/gone", "b")];
    let [shown, saved, existing, outside, gone] = home.call(&[&site.listed()], calls);
    shown.assert("ok", &["3 bytes of binary data"]);
    saved.assert("ok", &["Saved 3 bytes to new/a.zip"]);
    existing.assert("error", &["left alone"]);
    outside.assert("denied", &["outside the workspace"]);
    gone.assert("error", &["HTTP 410"]);
    let content = |name| std::fs::read(home.workspace().join(name)).ok();
    assert_eq!(["new/a.zip", "mine", "b"].map(content), [Some(vec![0, 1, 255]), Some(b"kept".into()), None]);
    assert_eq!(site.seen().len(), 3);
}

#[test]
fn bad_requests_and_changes_that_the_mode_forbids_are_not_sent() {
    let site = Site::start(|_| Reply::html("ok"));
    let (home, url) = (Home::new(), site.url("/"));
    let calls = [
        json!({"url": url, "method": "CONNECT"}),
        json!({"url": url, "headers": {"Host": "other.test"}}),
        json!({"url": url, "headers": {"A": "b\r\nC: d"}}),
        json!({"url": url, "method": "POST", "body": "x".repeat((1 << 20) + 1)}),
    ];
    let words = ["not a method", "`Host` cannot be sent", "`A` cannot be sent", "over the limit"];
    let results = home.call(&[&site.listed()], calls.map(request));
    results.iter().zip(words).for_each(|(result, words)| result.assert("error", &[words]));
    for (mode, words) in [("--mode=read-only", "read-only"), ("--mode=ask-first", "--mode default")] {
        let calls = ["DELETE", "GET"].map(|method| request(json!({"url": url, "method": method})));
        let [delete, get] = home.call(&[&site.listed(), mode], calls);
        delete.assert("denied", &[words]);
        get.assert("ok", &["HTTP 200"]);
    }
    assert_eq!(site.seen().into_iter().map(|seen| seen.method).collect::<Vec<_>>(), ["GET", "GET"]);
}

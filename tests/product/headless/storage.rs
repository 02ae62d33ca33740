//! A database that is damaged, or from the future.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_corrupt_file_is_reported_and_kept() {
    let (home, _model) = agreeable();
    let garbage = "not a database ".repeat(1000);
    let path = home.write(home.root().join("data/agentos.db"), &garbage);
    for args in [["sessions", "list"], ["-q", "go"]] {
        assert_error(&home.error(&args), (1, "STORAGE"), &["agentos.db", "left as it is"]);
    }
    assert_eq!(fs::read_to_string(path).unwrap(), garbage);
    assert_eq!(column(&home.json(&["errors"])["errors"], "code"), ["STORAGE"; 2]);
}

#[test]
fn a_newer_schema_is_refused_and_kept() {
    let (home, _model) = agreeable();
    home.say("go");
    home.database().pragma_update(None, "user_version", 999).unwrap();
    assert_error(&home.error(&["-q", "again"]), (1, "STORAGE"), &["newer agentos", "upgrade"]);
    assert_eq!(home.database().pragma_query_value(None, "user_version", |row| row.get(0)), Ok(999));
}

#[test]
fn a_damaged_index_is_rebuilt() {
    let (home, _model) = agreeable();
    home.say("needle");
    for damage in ["UPDATE entry_search_data SET block = x'ffffffffffffffffffffff'", "DELETE FROM entry_search_config"]
    {
        home.database().execute(damage, []).unwrap();
        assert_error(&home.error(&["sessions", "search", "needle"]), (1, "STORAGE"), &["sessions reindex"]);
        home.json(&["sessions", "reindex"]);
        assert_eq!(column(&home.json(&["sessions", "search", "needle"])["sessions"], "snippet"), ["needle"]);
    }
}

#[test]
fn a_damaged_entry_does_not_stop_its_session() {
    let (home, model) = scripted([read("a"), Step::text("needle"), Step::text("fine")]);
    home.say("go");
    let damage = "UPDATE entries SET body = '{\"ro' WHERE id IN (2, 4); UPDATE usage_totals SET tokens = '';";
    home.database().execute_batch(damage).unwrap();
    assert_eq!(column(&home.transcript("go"), "role"), ["user", "notice", "tool", "notice"]);
    assert_eq!(column(&home.json(&["sessions", "search", "needle"])["sessions"], "title"), ["go"]);
    assert_eq!(home.json(&["agent", "-c", "-m", "again"])["text"], "fine");
    assert_eq!(column(&sent(&model), "role"), ["system", "user"]);
    home.json(&["sessions", "delete", "go", "-y"]);
}

#[test]
fn the_folders_follow_xdg_and_data_is_private() {
    let home = Home::new().with_variable("AGENTOS_HOME", "");
    let user = home.user_folder();
    let home = home.with_variable("XDG_CONFIG_HOME", user.join("xdg")).with_variable("XDG_DATA_HOME", "relative");
    assert_eq!(home.run(&["config", "path"]).ok(), format!("{}/xdg/agentos/config.toml\n", user.display()));
    assert_eq!(fs::read_dir(&user).unwrap().count(), 0);
    home.json(&["env", "set", "MY_KEY", "--value", "1"]);
    let mode = |path| user.join(".local/share/agentos").join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode(".env")), (0o700, 0o600));
    assert_eq!(fs::read_dir(home.workspace()).unwrap().count(), 0);
}

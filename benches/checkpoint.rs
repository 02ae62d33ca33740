//! A checkpoint of a tree with one changed file, beside `git status` on the same tree.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use agentos::checkpoint::{CheckpointSettings, Checkpoints, Recorder};
use agentos::folders::Folders;
use agentos::sandbox::{Policy, Posture};
use agentos::sessions::Sessions;
use agentos::store::Store;
use divan::Bencher;
use tokio::runtime::Runtime;

const FILES: [usize; 2] = [20, 50_000];

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() {
    divan::main();
}

struct Project {
    work: PathBuf,
    checkpoints: Checkpoints,
    session_id: i64,
    policy: Arc<Policy>,
    runtime: Runtime,
    _temp: tempfile::TempDir,
}

impl Project {
    /// A committed repository with 25 files in each folder, and one turn behind it.
    fn new(files: usize) -> Result<Self> {
        let temp = tempfile::tempdir()?;
        let base = temp.path().canonicalize()?;
        let (work, folders) = (base.join("work"), Folders::under(base.join("home"), &base.join("agentos")));
        for n in 0..files {
            let folder = work.join(format!("crate{}/module{}", n / 1000, n / 25));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("file{n}.rs")), format!("pub const N{n}: usize = {n};\n").repeat(20))?;
        }
        fs::write(work.join(".gitignore"), "target/\n*.log\n")?;
        // Neither side trusts the time of a file that is as new as its own record.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        let store = Store::open(&folders.data)?;
        let project = Self {
            session_id: Sessions::new(store.clone(), &folders.data).create(&work)?.id,
            checkpoints: Checkpoints::new(
                store,
                &folders.data,
                CheckpointSettings { wait_seconds: 600, ..Default::default() },
            ),
            policy: Arc::new(Policy::new(Posture::On, work.clone(), folders)),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
            work,
            _temp: temp,
        };
        for words in [
            "init -q",
            "add .",
            "-c user.name=a -c user.email=a@example.com -c gc.auto=0 -c maintenance.auto=false commit -qm files",
        ] {
            project.git(words);
        }
        project.finish(project.begin());
        Ok(project)
    }

    fn git(&self, words: &str) {
        let mut git = Command::new("git");
        git.args(words.split(' ')).env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&self.work);
        assert!(git.output().is_ok_and(|output| output.status.success()), "git {words}");
    }

    fn change_a_file(&self) {
        assert!(fs::write(self.work.join("crate0/module0/file0.rs"), fastrand::u64(..).to_string()).is_ok());
    }

    fn begin(&self) -> Recorder {
        let (checkpoints, policy) = (self.checkpoints.clone(), self.policy.clone());
        let recorder = Recorder::new(checkpoints, self.session_id, jiff::Timestamp::now(), policy, Default::default());
        self.runtime.block_on(recorder.during(&[], None, async {}));
        recorder
    }

    fn finish(&self, recorder: Recorder) {
        self.runtime.block_on(recorder.finish());
        assert_eq!(recorder.take_notices(), [""; 0]);
    }
}

fn with_project(files: usize, bench: impl FnOnce(&Project)) {
    assert_eq!(Project::new(files).map(|project| bench(&project)).map_err(|cause| cause.to_string()), Ok(()));
}

#[divan::bench(args = FILES, sample_count = 20, sample_size = 1)]
fn git_status(bencher: Bencher, files: usize) {
    with_project(files, |project| {
        bencher.with_inputs(|| project.change_a_file()).bench_local_values(|()| project.git("status --porcelain"));
    });
}

/// What a turn's first change waits for.
#[divan::bench(args = FILES, sample_count = 20, sample_size = 1)]
fn checkpoint(bencher: Bencher, files: usize) {
    with_project(files, |project| {
        let running = std::cell::Cell::new(None);
        let prepare = || {
            running.take().into_iter().for_each(|recorder| project.finish(recorder));
            project.change_a_file();
        };
        bencher.with_inputs(prepare).bench_local_values(|()| running.set(Some(project.begin())));
    });
}

/// All that a turn pays: the checkpoint, and finding and storing its change at the end.
#[divan::bench(args = FILES, sample_count = 20, sample_size = 1)]
fn whole_turn(bencher: Bencher, files: usize) {
    with_project(files, |project| {
        bencher.bench_local(|| {
            let recorder = project.begin();
            project.change_a_file();
            project.finish(recorder);
        });
    });
}

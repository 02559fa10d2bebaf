//! Clones of one bare remote, and a PostgreSQL server of their own.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::*;

impl Repo {
    /// Gives it a bare `origin`, in `../remote`.
    pub fn published(self) -> Self {
        self.sh("git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q");
        self
    }

    pub fn teammate(&self, name: &str) -> Self {
        self.sh(&format!(
            "git clone -q ../remote ../{name}; cd ../{name}
            git config user.name {name}; git config user.email {name}@example.com"
        ));
        self.at(name)
    }

    pub fn clone_id(&self) -> String {
        self.json("share status")["clone"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// What tells an event from any other.
    pub fn event_names(&self, options: &str) -> Vec<Value> {
        let name =
            |event: Value| json!([event["seq"], event["session"], event["at"], event["type"]]);
        self.list(&format!("log {options}"))
            .into_iter()
            .map(name)
            .collect()
    }
}

/// Each clone works and pushes three times, all at once. `lossy` is the same place, behind a
/// connection that may break. Returns how many turns they have had.
pub fn assert_twenty_lose_and_repeat_nothing(repo: &Repo, place: &str, lossy: &str) -> usize {
    let clones = Vec::from_iter((0..20).map(|number| repo.teammate(&format!("clone{number}"))));
    let mut killed = 0;
    let mut failed = 0;
    for round in 0..3 {
        for clone in &clones {
            let prompt = json!({ "prompt": "Work", "session_id": clone.root });
            clone.hook("claude", "UserPromptSubmit", prompt);
            clone.write("a.txt", format!("round {round}\n"));
            clone.hook("claude", "Stop", json!({ "session_id": clone.root }));
        }
        let start = |(number, clone): (usize, &Repo)| {
            let to = if (number + round) % 3 == 0 {
                lossy
            } else {
                place
            };
            let mut push = clone.command(&format!("share push --yes '{to}'"));
            push.process_group(0).spawn().unwrap()
        };
        let pushes = Vec::from_iter(clones.iter().enumerate().map(start));
        for push in pushes.iter().skip((4 - round) % 3).step_by(3) {
            std::thread::sleep(Duration::from_millis(20 + 90 * round as u64));
            // Its children go too, unless it is killed alone and they are left to finish.
            if round == 1 {
                signal(push, Signal::KILL);
            } else {
                let _ = kill_process_group(Pid::from_child(push), Signal::KILL);
            }
        }
        for code in pushes.into_iter().map(|push| Run::wait(push).code) {
            killed += usize::from(code == -1);
            failed += usize::from(code == 4);
        }
    }
    assert!(killed > 0 && failed > 0, "{killed} killed, {failed} failed");

    for clone in &clones {
        clone.ok(&format!("share push --yes '{place}'"));
    }
    assert_eq!(
        repo.list(&format!("share pull '{place}'")).len(),
        clones.len()
    );
    for clone in &clones {
        let pulled = repo.event_names(&format!("--clone {}", clone.clone_id()));
        assert_eq!(pulled, clone.event_names(""));
    }
    assert_eq!(repo.json("stats")["total"]["turns"], 3 * clones.len());
    3 * clones.len()
}

/// A turn whose lines can be told from any other's.
pub fn write_lines(repo: &Repo, session: &str, script: &str) {
    repo.hook(
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": "Work", "session_id": session }),
    );
    repo.sh(script);
    repo.hook("claude", "Stop", json!({ "session_id": session }));
}

/// It takes passwords, and over TCP only TLS. `admin` owns the database, and `one` and `two` are
/// members.
pub struct Postgres {
    folder: TempDir,
    pub port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let server = Self {
            folder: tempfile::tempdir().unwrap(),
            port,
        };
        let roles = ["admin", "one", "two"].map(|role| {
            format!(
                "-c \"CREATE ROLE {role} LOGIN PASSWORD '{}'\"",
                Self::password()
            )
        });
        server.as_its_user(&format!(
            "initdb --no-sync --auth-local=trust --auth-host=scram-sha-256 -E UTF8 data
            openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 \
                -subj /CN=localhost -keyout data/server.key -out data/server.crt
            chmod 600 data/server.key
            echo 'hostnossl all all all reject' >data/pg_hba.conf
            echo 'hostssl all all 127.0.0.1/32 scram-sha-256' >>data/pg_hba.conf
            echo 'local all all trust' >>data/pg_hba.conf
            pg_ctl start -w -D data -l log -o \"-p {port} -k $PWD -h 127.0.0.1 -c ssl=on\"
            psql -h $PWD -p {port} {} -c 'CREATE DATABASE team OWNER admin'",
            roles.join(" ")
        ));
        server
    }

    /// The server refuses to run as root.
    fn as_its_user(&self, script: &str) {
        let mut shell = Command::new("sh");
        let script = format!(
            "chown postgres .; exec runuser -u postgres -- sh -ec {}",
            shell_words::quote(script)
        );
        shell.args(["-ec", &script]).current_dir(self.folder.path());
        let programs =
            std::fs::read_dir("/usr/lib/postgresql").expect("Debian's postgresql is installed");
        let programs = programs
            .map(|version| version.unwrap().path().join("bin"))
            .max()
            .unwrap();
        shell
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/usr/sbin", programs.display()));
        Run::of(shell.stdout(Stdio::piped()).stderr(Stdio::piped()), "").exits(0);
    }

    pub fn password() -> String {
        noise(77, 20)
    }

    pub fn url(&self, role: &str) -> String {
        let certificate = self.folder.path().join("data/server.crt");
        format!(
            "postgres://{role}:{}@localhost:{}/team?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={}",
            Self::password(),
            self.port,
            certificate.display()
        )
    }

    pub fn sql(&self, repo: &Repo, role: &str, statement: &str) -> Run {
        let mut psql = repo.program("psql");
        Run::of(
            psql.args(["-XAtq", "-vON_ERROR_STOP=1", &self.url(role)]),
            statement,
        )
    }

    /// A URL whose connections break once a client has sent so many bytes.
    pub fn lossy_url(&self, role: &str, bytes: u64) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let near = listener.local_addr().unwrap().port();
        let far = self.port;
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", far)).unwrap();
                let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
                std::thread::spawn(move || {
                    let _ = std::io::copy(&mut std::io::Read::take(&client, bytes), &mut &server);
                    [client, server].map(|stream| stream.shutdown(Shutdown::Both))
                });
            }
        });
        self.url(role)
            .replace(&format!(":{far}/"), &format!(":{near}/"))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.as_its_user("pg_ctl stop -D data -m immediate");
    }
}

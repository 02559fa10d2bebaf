//! A server, reached through `psql`, so that TLS, certificates and `~/.pgpass` work as they do there.

use std::io::Write;
use std::process::{Command, Stdio};

use lanelog_events::text;
use lanelog_host::{Error, ErrorCode, Result};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

const CONNECT_SECONDS: &str = "15";

pub struct Server {
    /// Without its password, which would show among the processes.
    url: String,
    password: Option<String>,
}

impl Server {
    pub fn is_url(text: &str) -> bool {
        ["postgres://", "postgresql://"]
            .iter()
            .any(|scheme| text.starts_with(scheme))
    }

    pub fn at(url: &str) -> Result<Self> {
        let refusal = |problem: &str, hint: &str| Error::new(ErrorCode::Usage, problem).hint(hint);
        let Some((scheme, mut rest)) = url.split_once("://").filter(|_| Self::is_url(url)) else {
            return Err(refusal(
                "this needs a postgres:// URL",
                "for a git remote, use `lanelog share pull`",
            ));
        };
        let mut password = None;
        let mut user = String::new();
        let authority = rest.split('/').next().unwrap_or_default();
        if let Some(at) = authority.rfind('@') {
            let (name, secret) = rest[..at].split_once(':').unzip();
            user = format!("{}@", name.unwrap_or(&rest[..at]));
            password = secret;
            rest = &rest[at + 1..];
        }
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut options = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("password", secret)) => password = Some(secret),
                Some(("sslpassword", _)) => {
                    return Err(refusal(
                        "`sslpassword` cannot be kept out of sight in a URL",
                        "put it in a service file, and name that with `service=`",
                    ));
                }
                _ => options.push(option),
            }
        }
        // A password with a slash in it would be taken for a part of the address, and be shown.
        if address.contains('@')
            || (user.is_empty() && options.iter().any(|option| option.contains('@')))
        {
            return Err(refusal(
                "this URL has an `@` out of place",
                "write `/`, `?` and `@` in a password as %2F, %3F and %40, or set PGPASSWORD",
            ));
        }
        let joint = if options.is_empty() { "" } else { "?" };
        Ok(Self {
            url: format!("{scheme}://{user}{address}{joint}{}", options.join("&")),
            password: password
                .map(|secret| percent_decode_str(secret).decode_utf8_lossy().into_owned()),
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn has_password(&self) -> bool {
        self.password.is_some()
    }

    /// A transaction that the script leaves open is rolled back.
    pub(super) fn run(&self, script: String) -> Result<String> {
        let mut command = Command::new("psql");
        command.args([
            "--no-psqlrc",
            "--quiet",
            "--no-align",
            "--tuples-only",
            "--no-password",
        ]);
        command.args([
            "--set=ON_ERROR_STOP=1",
            "--set=VERBOSITY=terse",
            "--dbname",
            &self.url,
        ]);
        command
            .env("PGCLIENTENCODING", "UTF8")
            .env("PGAPPNAME", "lanelog");
        command.envs(
            self.password
                .iter()
                .map(|password| ("PGPASSWORD", password)),
        );
        if std::env::var_os("PGCONNECT_TIMEOUT").is_none() {
            command.env("PGCONNECT_TIMEOUT", CONNECT_SECONDS);
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let unrunnable = |error| {
            Error::new(ErrorCode::Io, format!("cannot run psql: {error}"))
                .hint("install PostgreSQL's client, such as Debian's postgresql-client")
        };
        let mut child = command.spawn().map_err(unrunnable)?;
        let input = child.stdin.take();
        std::thread::spawn(move || input.map(|mut input| input.write_all(script.as_bytes())));
        let output = child.wait_with_output().map_err(unrunnable)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let complaint = text::line(&String::from_utf8_lossy(&output.stderr), 400);
        let hint = if complaint.contains("\"lanelog") && complaint.contains("does not exist") {
            "the database's owner must run `lanelog share setup URL` first"
        } else {
            "nothing is half done, so the same command can be run again"
        };
        Err(Error::new(ErrorCode::Io, format!("{}: {complaint}", self.url)).hint(hint))
    }

    /// Each row of the query is one JSON value.
    pub(super) fn rows<T: DeserializeOwned>(&self, query: &str) -> Result<Vec<T>> {
        let answer = self.run(format!("{query};\n"))?;
        let rows = serde_json::Deserializer::from_str(&answer).into_iter();
        rows.collect::<serde_json::Result<_>>().map_err(|error| {
            Error::new(
                ErrorCode::Io,
                format!("{} has a row that cannot be read: {error}", self.url),
            )
            .hint("`lanelog share rebuild URL` makes the tables again")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_never_stays_in_the_url() {
        let word = ["hun", "ter"].concat();
        for url in [
            format!("postgres://kim:{word}%402@db/app?sslmode=require"),
            format!("postgres://kim:{word}@2@db/app?sslmode=require"),
            format!("postgres://kim@db/app?password={word}%402&sslmode=require"),
        ] {
            let server = Server::at(&url).unwrap();
            assert_eq!(server.url(), "postgres://kim@db/app?sslmode=require");
            assert_eq!(server.password, Some(format!("{word}@2")));
        }
        for rest in ["/2@db/app", "/?2@db/app"] {
            let error = Server::at(&format!("postgres://kim:{word}{rest}"))
                .err()
                .unwrap();
            assert!(!error.message.contains(&word));
        }
    }
}

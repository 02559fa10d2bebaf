//! Talks to `serve web` and to `serve mcp`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::{Value, json};

use super::providers::Rpc;
use super::*;

/// Runs a script of this crate, with the packages that lie beside `playwright-core` on the PATH.
pub fn node(repo: &Repo, script: &str, arguments: &[&str]) -> Run {
    let packages =
        repo.sh("dirname \"$(dirname \"$(realpath \"$(command -v playwright-core)\")\")\"");
    let mut node = repo.program("node");
    node.env("NODE_PATH", packages);
    Run::of(
        node.arg(project("crates/cli").join(script)).args(arguments),
        "",
    )
}

pub fn as_text(markup: &str) -> String {
    let after_tag = |piece: &'_ str| {
        piece
            .split_once('>')
            .map_or(piece, |(_, text)| text)
            .to_owned()
    };
    let text = String::from_iter(markup.split('<').map(after_tag));
    let escapes = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&amp;", "&"),
    ];
    escapes
        .iter()
        .fold(text, |text, (escape, letter)| text.replace(escape, letter))
}

pub struct Web {
    server: Child,
    pub address: String,
    pub token: String,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Web {
    pub fn start(repo: &Repo, options: &str) -> Self {
        let mut server = repo
            .command(&format!("{options} serve web"))
            .spawn()
            .unwrap();
        let Some(Ok(url)) = BufReader::new(server.stdout.as_mut().unwrap())
            .lines()
            .next()
        else {
            panic!("{:?}", Run::wait(server));
        };
        let (address, token) = url
            .strip_prefix("http://")
            .unwrap()
            .split_once("/?token=")
            .unwrap();
        Self {
            server,
            address: address.to_owned(),
            token: token.to_owned(),
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}?token={}", self.address, self.token)
    }

    /// The headers that let a request in.
    pub fn admitted(&self) -> String {
        format!(
            "Host: {}\r\nAuthorization: Bearer {}\r\n",
            self.address, self.token
        )
    }

    /// HTTP/1.0, so that a reply comes in no chunks.
    pub fn open(&self, request: &str, headers: &str, body: &str) -> BufReader<TcpStream> {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let message = format!(
            "{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        // A server that refuses a body need not read it to its end.
        let _ = stream.write_all(message.as_bytes());
        BufReader::new(stream)
    }

    pub fn send(&self, request: &str, headers: &str, body: &str) -> Reply {
        let mut reply = String::new();
        let _ = self.open(request, headers, body).read_to_string(&mut reply);
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply {
            status: head[9..12].parse().unwrap(),
            head: head.to_owned(),
            body: body.to_owned(),
        }
    }

    #[track_caller]
    pub fn answers(&self, request: &str, body: &str, status: u16) -> String {
        let reply = self.send(request, &self.admitted(), body);
        assert_eq!(reply.status, status, "{request}: {}", reply.body);
        reply.body
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        self.answers(&format!("GET {path}"), "", 200)
    }

    /// What a page says, without its markup.
    #[track_caller]
    pub fn text_of(&self, path: &str) -> String {
        as_text(&self.page(path))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.page(path)).unwrap()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value, status: u16) -> Value {
        serde_json::from_str(&self.answers(&format!("POST {path}"), &body.to_string(), status))
            .unwrap()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        signal(&self.server, rustix::process::Signal::TERM);
        self.server.wait().unwrap();
    }
}

pub struct Mcp {
    rpc: Rpc,
    tools: Value,
}

impl Mcp {
    pub fn start(repo: &Repo, options: &str) -> Self {
        let mut rpc = Rpc::serving(repo, &format!("serve mcp {options}"));
        let client = json!({ "name": "tests", "version": "1" });
        rpc.call(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        rpc.notify(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        Self {
            tools: rpc.call("tools/list", json!({}))["tools"].clone(),
            rpc,
        }
    }

    /// Its structured result, which must fit the tool's schema, or else its error.
    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let result = self.rpc.call(
            "tools/call",
            json!({ "name": name, "arguments": arguments }),
        );
        if result["isError"] == true {
            return serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        }
        let tool = self
            .tools
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .unwrap();
        assert_valid(
            &jsonschema::validator_for(&tool["outputSchema"]).unwrap(),
            &result["structuredContent"],
        );
        result["structuredContent"].clone()
    }
}

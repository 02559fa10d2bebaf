//! The plainest value of each kind. A test changes only what its rule is about.

use lanelog_events::{
    Actor, ActorKind, AgentEnding, AgentFinished, AgentSpec, Anchor, ApprovalPolicy, Artifact,
    Audience, Berth, Body, Budgets, CONTRACT, CallSite, Change, ChangedFile, CheckMode, CheckName,
    CheckRun, CheckSpec, Content, Dialect, Digest, Ending, Environment, Extent, FILES_PLACEHOLDER,
    Fact, FailedTest, FileStatus, Format, GateRequest, Keyed, LaneId, LaneSpec, LaneTerms, Level,
    Lines, Millis, Oid, Place, PlanChange, PlanId, PlanMerged, PlanProposed, RELEASE, RepoPath,
    Report, Row, Rules, RunTerms, ScanOutcome, ScanTarget, ScannerExit, ScannerSpec, Scope,
    SecretHit, SecretsScanned, Seen, SessionId, SessionKind, SessionStarted, Settings,
    SettingsOrigin, Settled, SourceName, SourceScanned, SourceScope, Subject, Submitted,
    TestResults, TextRef, Timestamp, Via, Workplace, WorktreeId,
};

fn digest(text: &str) -> Digest {
    Digest::of(text.as_bytes())
}

pub fn text(words: &str) -> TextRef {
    TextRef(digest(words))
}

pub fn session(name: &str) -> SessionId {
    SessionId::from_digest(&digest(name))
}

pub fn actor(kind: ActorKind) -> Actor {
    Actor {
        kind,
        identity: None,
        terminal: false,
    }
}

pub fn session_started(kind: SessionKind) -> Body {
    Body::SessionStarted(SessionStarted {
        kind,
        via: Via::Command,
        actor: actor(ActorKind::Human),
        worktree: WorktreeId::new("main"),
        environment: Environment {
            contract: CONTRACT,
            lanelog: RELEASE.to_owned(),
            platform: String::new(),
            quick_tier: true,
            sandbox: None,
            agents: Vec::new(),
            providers: Vec::new(),
        },
        rules: Rules::CURRENT,
        agent: None,
    })
}

pub fn gate_request(settings: Settings) -> GateRequest {
    GateRequest {
        actor: actor(ActorKind::Human),
        audience: Audience::Person,
        call_site: CallSite::TurnEnd,
        scope: Scope::WorkingTree,
        checks: CheckMode::Due,
        fresh: false,
        confined: false,
        owned: None,
        settings: Fact::new(settings),
        origin: SettingsOrigin::WorkingTree,
        skip_reason: None,
        claim: None,
        is_prepared: false,
        snapshot: None,
        strict: false,
    }
}

/// Names the working tree in which these files have changed.
pub fn tree(paths: &[&str]) -> Digest {
    Digest::of_value(paths)
}

pub fn changed_file(path: &str) -> ChangedFile {
    ChangedFile {
        path: RepoPath::new(path),
        status: FileStatus::Modified,
        renamed_from: None,
        content: Content::File(digest(path)),
    }
}

/// The paths must be in order.
pub fn change(paths: &[&str]) -> Body {
    Body::ChangeObserved(Change {
        head: Some(Oid::new("head")),
        base: Some(Oid::new("head")),
        tree: tree(paths),
        files: paths.iter().map(|path| changed_file(path)).collect(),
        unstaged: Fact::default(),
        ignored_judges: Vec::new(),
        duration_ms: Millis(0),
    })
}

pub fn built_in_scan(hits: Vec<SecretHit>) -> Body {
    Body::SecretsScanned(SecretsScanned {
        hits: Fact::new(hits),
        unread: Vec::new(),
        stashed: Vec::new(),
        duration_ms: Millis(0),
    })
}

/// An error on the first line of a file.
pub fn lint(path: &str, message: &str) -> Row {
    let anchor = Anchor {
        content: Keyed([0; 16]),
        span: 1,
        context: 0,
        stem: 0,
        occurrence: 0,
        provoked: false,
    };
    let seen = Seen::File {
        digest: digest(path),
        anchor: Some(anchor),
        relocated: false,
    };
    Row {
        subject: Subject::Lint,
        rule: "rule".to_owned(),
        level: Level::Error,
        message: message.to_owned(),
        place: Some(Place {
            path: RepoPath::new(path),
            lines: Some(Lines::new(1, 1)),
            seen,
        }),
    }
}

/// It takes the changed files, and only advises.
pub fn scanner(name: &str) -> ScannerSpec {
    ScannerSpec {
        name: SourceName::new(name),
        command: vec![name.to_owned(), FILES_PLACEHOLDER.to_owned()],
        target: ScanTarget::Files,
        format: None,
        paths: Vec::new(),
        config_paths: Vec::new(),
        clean_exits: vec![0],
        finding_exits: Vec::new(),
        failure_texts: Vec::new(),
        blocks: None,
        scope: SourceScope::Change,
        required: true,
        timeout: None,
    }
}

pub fn empty_scan(source: &str, exit: ScannerExit) -> Body {
    let report = Report {
        format: Format::Sarif,
        rows: Fact::default(),
        made_at: Timestamp(0),
        head: None,
    };
    Body::SourceScanned(SourceScanned {
        source: SourceName::new(source),
        outcome: ScanOutcome::Reported(report),
        duration_ms: Millis(0),
        exits: vec![exit],
    })
}

/// A command's run in the person's checkout, which a person approves.
pub fn terms() -> RunTerms {
    RunTerms {
        actor: actor(ActorKind::Human),
        agent: AgentSpec {
            name: "script".to_owned(),
            dialect: Dialect::Command,
            command: vec!["script".to_owned()],
            model: None,
            args: Vec::new(),
            program: None,
        },
        approval: ApprovalPolicy::Human,
        approval_named: false,
        max_rounds: 3,
        budgets: Budgets {
            time: None,
            tokens: None,
            cost: None,
            idle: Millis::HOUR,
        },
        workplace: Workplace {
            root: "/checkout".to_owned(),
            git_dir: "/checkout/.git".to_owned(),
            berth: None,
        },
        confined: true,
        agent_confined: false,
        lane: None,
        key: None,
        settings: Fact::default(),
        commit_message: None,
    }
}

/// The same, in a worktree of its own.
pub fn worktree_terms() -> RunTerms {
    let mut terms = terms();
    terms.workplace.berth = Some(Berth {
        branch: "lanelog/run".to_owned(),
        name: "run".to_owned(),
        port: 20_000,
        folder: "/private".to_owned(),
        origin: "/checkout".to_owned(),
    });
    terms
}

pub fn submit(request: &str) -> Body {
    Body::Submitted(Submitted {
        actor: actor(ActorKind::Human),
        request: text(request),
        pin: Fact::default(),
        snapshot: None,
    })
}

pub fn agent_done() -> Body {
    Body::AgentFinished(AgentFinished {
        ending: AgentEnding::Done,
        words: String::new(),
        transcript: None,
        ignored: Vec::new(),
    })
}

pub fn artifact(paths: &[&str]) -> Body {
    Body::ArtifactObserved(Artifact {
        hash: text("a diff"),
        files: paths.iter().map(|path| RepoPath::new(path)).collect(),
        undone: Vec::new(),
        tree: tree(paths),
    })
}

pub fn settled(failure: Option<&str>) -> Body {
    Body::Settled(Settled {
        tree: None,
        files: Fact::default(),
        commit: None,
        failure: failure.map(str::to_owned),
        teardown: None,
        log_head: Digest::default(),
        texts: String::new(),
    })
}

/// It owns the folder of its name.
pub fn lane(id: &str) -> LaneSpec {
    LaneSpec {
        id: LaneId::new(id),
        owns: vec![id.to_owned()],
        brief: text(id),
        after: Vec::new(),
        agent: None,
    }
}

pub fn lane_terms(id: &str) -> LaneTerms {
    LaneTerms {
        plan: PlanId::new("plan"),
        id: LaneId::new(id),
        owns: lane(id).owns,
        shared: Vec::new(),
        manifest_path: None,
        logs: "/logs".to_owned(),
    }
}

pub fn add_lane(plan: &str, id: &str, proposer: ActorKind) -> Body {
    Body::PlanProposed(PlanProposed {
        actor: actor(proposer),
        plan: PlanId::new(plan),
        change: Fact::new(PlanChange::Add(lane(id))),
        briefs: vec![text(id)],
        summary: text("a summary"),
        taken: Vec::new(),
    })
}

pub fn merged(plan: &str, lane: &str) -> Body {
    Body::PlanMerged(PlanMerged {
        plan: PlanId::new(plan),
        commit: Oid::new("commit"),
        lanes: vec![LaneId::new(lane)],
    })
}

/// It is due at every turn's end.
pub fn check(name: &str) -> CheckSpec {
    CheckSpec {
        name: CheckName::new(name),
        command: vec![name.to_owned()],
        paths: Vec::new(),
        at: vec![CallSite::TurnEnd],
        timeout: None,
        cwd: None,
        env: Default::default(),
        pass_env: Vec::new(),
        retries: 0,
        cache: true,
        exclusive: false,
        budgeted: false,
        related: Vec::new(),
        judges: None,
        cross_check: None,
    }
}

/// A run with these tests: `a` passed, `!a` failed, and `-a` was skipped.
pub fn check_run(check: &CheckName, tests: &str) -> CheckRun {
    let mut results = TestResults::default();
    for test in tests.split_whitespace() {
        let name = test.trim_start_matches(['!', '-']).to_owned();
        let digest = TestResults::name_digest(&name);
        if test.starts_with('!') {
            results.failed.push(FailedTest {
                name,
                path: None,
                line: None,
                message: String::new(),
            });
            continue;
        }
        let outcomes = if test.starts_with('-') {
            &mut results.skipped
        } else {
            &mut results.passed
        };
        outcomes.push(digest);
        outcomes.sort_unstable();
        results.names.push(name);
    }
    CheckRun {
        name: check.clone(),
        inputs: Digest::default(),
        ending: Ending::Exited(i32::from(!results.failed.is_empty())),
        duration_ms: Millis(1),
        output: None,
        excerpt: String::new(),
        tests: Fact::new(results),
        tree_after: Digest::default(),
        changed: Fact::default(),
        extent: Extent::Whole,
        budget: None,
        remarks: None,
    }
}

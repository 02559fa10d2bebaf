//! Confines the calling thread, and all that it starts.

use std::collections::BTreeMap;
use std::io;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    Scope, path_beneath_rules,
};
use lanelog_events::SandboxAbility;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Confinement;

const NEWEST: ABI = ABI::V9;

/// What no check needs. io_uring would get around the filter, and the rest reach past Landlock.
const DENIED: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_open_by_handle_at,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
    libc::SYS_kexec_load,
    libc::SYS_reboot,
    libc::SYS_swapon,
];

/// Landlock's library drops what a kernel lacks without a word, so each ability is asked for by itself.
pub fn abilities() -> Vec<SandboxAbility> {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let handles = |access: AccessFs| strict().handle_access(access).and_then(Ruleset::create).is_ok();
    let scopes = |scope: Scope| strict().scope(scope).and_then(Ruleset::create).is_ok();
    let has = |ability: &SandboxAbility| match ability {
        // Without `Refer`, no file could be moved between folders, and no build would work.
        SandboxAbility::Writes => handles(AccessFs::Refer),
        SandboxAbility::Truncation => handles(AccessFs::Truncate),
        SandboxAbility::DeviceControl => handles(AccessFs::IoctlDev),
        SandboxAbility::NamedSockets => handles(AccessFs::ResolveUnix),
        SandboxAbility::Signals => scopes(Scope::Signal),
        SandboxAbility::AbstractSockets => scopes(Scope::AbstractUnixSocket),
        SandboxAbility::Seccomp => std::thread::spawn(|| filter_calls(true).is_ok()).join().unwrap_or(false),
    };
    SandboxAbility::ALL.iter().copied().filter(has).collect()
}

pub fn restrict(confinement: &Confinement) -> io::Result<()> {
    let writes = AccessFs::from_write(NEWEST);
    // Root could otherwise make a device file for the whole disk.
    let granted = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let ruleset = Ruleset::default()
        .handle_access(writes)
        .and_then(|ruleset| ruleset.scope(Scope::from_all(NEWEST)))
        .and_then(Ruleset::create);
    let status = ruleset
        .and_then(|ruleset| {
            ruleset.add_rules(path_beneath_rules(&confinement.writable, granted))?.restrict_self()
        })
        .map_err(io::Error::other)?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err(io::Error::other("Landlock is not enforced"));
    }
    // The report says when there is no seccomp. Only a closed network cannot do without it.
    filter_calls(confinement.network)
        .or_else(|error| if confinement.network { Ok(()) } else { Err(io::Error::other(error)) })
}

fn filter_calls(network: bool) -> Result<(), seccompiler::Error> {
    let first_is_not = |value: u64| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, value)
            .and_then(|condition| SeccompRule::new(vec![condition]))
    };
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = DENIED.iter().map(|call| (*call, Vec::new())).collect();
    // Only its own limits. Node and cargo need local sockets even to start a process.
    rules.insert(libc::SYS_prlimit64, vec![first_is_not(0)?]);
    if !network {
        rules.insert(libc::SYS_socket, vec![first_is_not(libc::AF_UNIX as u64)?]);
    }
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

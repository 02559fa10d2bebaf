//! Confines the calling thread, and all that it starts.

use std::collections::BTreeMap;
use std::io;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope, path_beneath_rules,
};
use lanelog_events::SandboxAbility;
use rustix::thread::{
    CapabilitySet, CapabilitySets, CpuSet, capabilities, sched_getaffinity, sched_setaffinity,
    set_capabilities,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{Confinement, Hidden};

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

/// What no provider needs: ways to reach another process, or a file's attributes, that Landlock
/// leaves open.
const DENIED_TO_PROVIDERS: &[i64] = &[
    libc::SYS_socket,
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_perf_event_open,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_SETXATTRAT,
    SYS_REMOVEXATTRAT,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_request_key,
    libc::SYS_inotify_add_watch,
    libc::SYS_setpriority,
    libc::SYS_ioprio_set,
    libc::SYS_unshare,
    libc::SYS_setns,
];
/// These have one number on every architecture.
const SYS_FCHMODAT2: i64 = 452;
const SYS_SETXATTRAT: i64 = 463;
const SYS_REMOVEXATTRAT: i64 = 466;
#[cfg(target_arch = "x86_64")]
const OLDER_SPELLINGS: &[i64] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_SPELLINGS: &[i64] = &[];
/// For a kernel whose Landlock cannot keep signals inside the sandbox.
const SIGNALS: &[i64] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn scopes(scope: Scope) -> bool {
    strict().scope(scope).and_then(Ruleset::create).is_ok()
}

/// Landlock's library drops what a kernel lacks without a word, so each ability is asked for by
/// itself.
pub fn abilities() -> Vec<SandboxAbility> {
    let handles = |access: AccessFs| {
        strict()
            .handle_access(access)
            .and_then(Ruleset::create)
            .is_ok()
    };
    let has = |ability: &SandboxAbility| match ability {
        // Without `Refer`, no file could be moved between folders, and no build would work.
        SandboxAbility::Writes => handles(AccessFs::Refer),
        SandboxAbility::Truncation => handles(AccessFs::Truncate),
        SandboxAbility::DeviceControl => handles(AccessFs::IoctlDev),
        SandboxAbility::NamedSockets => handles(AccessFs::ResolveUnix),
        SandboxAbility::Signals => scopes(Scope::Signal),
        SandboxAbility::AbstractSockets => scopes(Scope::AbstractUnixSocket),
        SandboxAbility::Seccomp => std::thread::spawn(|| filter_calls(true, false).is_ok())
            .join()
            .unwrap_or(false),
    };
    SandboxAbility::ALL.iter().copied().filter(has).collect()
}

/// With no new privileges, not even root's programs get them back.
fn drop_capabilities(confinement: &Confinement) -> io::Result<()> {
    let mut kept = CapabilitySet::empty();
    if confinement.is_in_anothers_tree {
        // Root needs it to write there at all. Landlock still says where it may write.
        kept = capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
    }
    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    Ok(set_capabilities(None, sets)?)
}

/// Having chosen some of the processors, it takes away the call that could choose others.
fn keep_to_processors(count: u16) -> io::Result<()> {
    let allowed = sched_getaffinity(None)?;
    let mut kept = CpuSet::new();
    let processors = (0..CpuSet::MAX_CPU).filter(|processor| allowed.is_set(*processor));
    for processor in processors.take(count.max(1).into()) {
        kept.set(processor);
    }
    sched_setaffinity(None, &kept)?;
    deny(BTreeMap::from([(libc::SYS_sched_setaffinity, Vec::new())])).map_err(io::Error::other)
}

pub fn restrict(confinement: &Confinement) -> io::Result<()> {
    let is_provider = confinement.readable.is_some();
    let reads = AccessFs::from_read(NEWEST);
    let writes = if is_provider {
        AccessFs::from_all(NEWEST)
    } else {
        AccessFs::from_write(NEWEST)
    };
    drop_capabilities(confinement)?;
    if let Some(count) = confinement.processors {
        keep_to_processors(count)?;
    }
    // Root could otherwise make a device file for the whole disk.
    let granted = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let unhidden = confinement.hidden.as_ref().map(Hidden::readable);
    let handled = if unhidden.is_some() {
        writes | AccessFs::ReadFile
    } else {
        writes
    };
    let ruleset = Ruleset::default()
        .handle_access(handled)
        .and_then(|ruleset| ruleset.scope(Scope::from_all(NEWEST)))
        .and_then(Ruleset::create);
    let status = ruleset
        .and_then(|ruleset| {
            ruleset
                .add_rules(path_beneath_rules(&confinement.writable, granted))?
                .add_rules(path_beneath_rules(
                    confinement.readable.iter().flatten(),
                    reads,
                ))?
                .add_rules(path_beneath_rules(
                    unhidden.iter().flatten(),
                    AccessFs::ReadFile,
                ))?
                .restrict_self()
        })
        .map_err(io::Error::other)?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err(io::Error::other("Landlock is not enforced"));
    }
    // The report says when there is no seccomp. Only a closed network cannot do without it.
    filter_calls(confinement.network, is_provider).or_else(|error| {
        if confinement.network {
            Ok(())
        } else {
            Err(io::Error::other(error))
        }
    })
}

fn filter_calls(network: bool, is_provider: bool) -> Result<(), seccompiler::Error> {
    let first_is_not = |value: u64| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, value)
            .and_then(|condition| SeccompRule::new(vec![condition]))
    };
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> =
        DENIED.iter().map(|call| (*call, Vec::new())).collect();
    // Only its own limits. Node and cargo need local sockets even to start a process.
    rules.insert(libc::SYS_prlimit64, vec![first_is_not(0)?]);
    if !network {
        rules.insert(libc::SYS_socket, vec![first_is_not(libc::AF_UNIX as u64)?]);
    }
    if is_provider {
        let signals = if scopes(Scope::Signal) { &[] } else { SIGNALS };
        rules.extend(
            [DENIED_TO_PROVIDERS, OLDER_SPELLINGS, signals]
                .concat()
                .into_iter()
                .map(|call| (call, Vec::new())),
        );
        // A datagram socket, even one of a pair, can send to any named socket.
        let is_type = |kind: i32| {
            SeccompRule::new(vec![SeccompCondition::new(
                1,
                SeccompCmpArgLen::Dword,
                SeccompCmpOp::MaskedEq(0xf),
                kind as u64,
            )?])
        };
        rules.insert(
            libc::SYS_socketpair,
            vec![is_type(libc::SOCK_DGRAM)?, is_type(libc::SOCK_RAW)?],
        );
        for call in [
            libc::SYS_sched_setaffinity,
            libc::SYS_sched_setscheduler,
            libc::SYS_sched_setparam,
            libc::SYS_sched_setattr,
        ] {
            rules.insert(call, vec![first_is_not(0)?]);
        }
    }
    deny(rules)
}

fn deny(rules: BTreeMap<i64, Vec<SeccompRule>>) -> Result<(), seccompiler::Error> {
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

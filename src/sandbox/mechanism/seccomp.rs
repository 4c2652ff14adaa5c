//! Blocks the system calls that could bypass Landlock's rules.

use std::collections::BTreeMap;

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// Maps each system call to the rules under which it is filtered. An empty list means always.
type SyscallRules = BTreeMap<c_long, Vec<SeccompRule>>;

const FORBIDDEN: &[c_long] = &[
    // Listening on a socket that was never bound gets a port without Landlock being asked.
    libc::SYS_listen,
    // Other processes.
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    // The kernel's keyring, which can hold the user's logins.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Shared memory, queues and semaphores that have no path.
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
    libc::SYS_mq_unlink,
    // io_uring can create sockets without a system call that could be filtered.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // Kernel internals and namespaces.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
    libc::SYS_setns,
    libc::SYS_unshare,
];

/// Defined here because `libc` lacks it on some architectures. The number is the same on all.
const SYS_FCHMODAT2: c_long = 452;

/// System calls that report success but do nothing. Landlock does not stop a program from changing
/// the mode, owner, times or attributes of the user's files, and seccomp cannot see which file is
/// meant. Returning an error would break ordinary file copies.
const IGNORED: &[c_long] = &[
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
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

/// The number of `setxattrat`. Numbers from here up are calls added in Linux 6.13 or later, and the
/// x32 aliases of all calls.
const FIRST_UNKNOWN_CALL: u32 = 463;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// Filters this thread, and all that it starts. TCP sockets can be made only if `allows_tcp`.
pub fn apply(allows_tcp: bool) -> Result<(), seccompiler::Error> {
    let ignored = IGNORED.iter().map(|call| (*call, Vec::new())).collect();
    seccompiler::apply_filter(&errno_filter(0, ignored)?)?;
    seccompiler::apply_filter(&errno_filter(libc::EPERM, forbidden_calls(allows_tcp)?)?)?;
    seccompiler::apply_filter(&unknown_calls_filter())
}

fn forbidden_calls(allows_tcp: bool) -> Result<SyscallRules, BackendError> {
    let mut calls: SyscallRules = FORBIDDEN.iter().map(|call| (*call, Vec::new())).collect();
    let socket_rules = if allows_tcp {
        sockets_other_than_tcp()?
    } else {
        Vec::new()
    };
    calls.insert(libc::SYS_socket, socket_rules);

    // A stream socket pair acts like a pipe, but a datagram socket could send to any other socket.
    calls.insert(
        libc::SYS_socketpair,
        socket_types_other_than(&[libc::SOCK_STREAM, libc::SOCK_SEQPACKET])?,
    );

    // TCP Fast Open connects without `connect`.
    let fast_open = libc::MSG_FASTOPEN as u64;
    for (call, flags_argument) in [
        (libc::SYS_sendto, 3),
        (libc::SYS_sendmsg, 2),
        (libc::SYS_sendmmsg, 3),
    ] {
        calls.insert(
            call,
            vec![argument_rule(
                flags_argument,
                SeccompCmpOp::MaskedEq(fast_open),
                fast_open,
            )?],
        );
    }

    // Process -1 is all of the user's processes, and process 0 is the caller.
    calls.insert(
        libc::SYS_kill,
        vec![argument_rule(0, SeccompCmpOp::Eq, u64::from(u32::MAX))?],
    );
    calls.insert(
        libc::SYS_prlimit64,
        vec![argument_rule(0, SeccompCmpOp::Ne, 0)?],
    );
    Ok(calls)
}

/// Returns rules that match every socket except plain TCP. Landlock's port rules do not cover other
/// stream protocols, such as MPTCP.
fn sockets_other_than_tcp() -> Result<Vec<SeccompRule>, BackendError> {
    let mut rules = socket_types_other_than(&[libc::SOCK_STREAM])?;
    rules.push(argument_is_none_of(0, [libc::AF_INET, libc::AF_INET6])?);
    rules.push(argument_is_none_of(
        2,
        [libc::IPPROTO_IP, libc::IPPROTO_TCP],
    )?);
    Ok(rules)
}

fn socket_types_other_than(allowed: &[i32]) -> Result<Vec<SeccompRule>, BackendError> {
    (0..=SOCKET_TYPE_MASK)
        .filter(|kind| !allowed.contains(&(*kind as i32)))
        .map(|kind| argument_rule(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind))
        .collect()
}

fn argument_is_none_of(argument: u8, values: [i32; 2]) -> Result<SeccompRule, BackendError> {
    let differs = |value| {
        SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::Ne,
            value as u64,
        )
    };
    SeccompRule::new(values.into_iter().map(differs).collect::<Result<_, _>>()?)
}

fn argument_rule(
    argument: u8,
    comparison: SeccompCmpOp,
    value: u64,
) -> Result<SeccompRule, BackendError> {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)?;
    SeccompRule::new(vec![condition])
}

/// Builds a filter that makes `calls` return `errno` without running. It also kills programs of
/// another architecture.
fn errno_filter(errno: i32, calls: SyscallRules) -> Result<BpfProgram, BackendError> {
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        architecture,
    )?
    .try_into()
}

/// Builds a filter that returns ENOSYS from `FIRST_UNKNOWN_CALL` up, as an older kernel would. It
/// is raw BPF because `seccompiler` cannot match a range.
fn unknown_calls_filter() -> BpfProgram {
    let instruction = |code: u32, k: u32, skip_if_false: u8| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    vec![
        // The call's number is at offset 0.
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(
            libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K,
            FIRST_UNKNOWN_CALL,
            1,
        ),
        instruction(
            libc::BPF_RET | libc::BPF_K,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
            0,
        ),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ]
}

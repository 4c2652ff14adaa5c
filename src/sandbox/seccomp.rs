//! Closes the system calls that lead around Landlock's rules.

use std::collections::BTreeMap;

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// Each system call, with the cases in which it is caught. With no case, it always is.
type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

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
    // A ring makes sockets without a system call that could be filtered.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // The kernel's own workings.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_syslog,
    libc::SYS_setns,
    libc::SYS_unshare,
];

/// The `libc` crate lacks it on some processors. It has this number on all.
const SYS_FCHMODAT2: c_long = 452;

/// Landlock lets a program change the mode, owner, times and attributes of any file of the user's,
/// and a filter cannot see which file is meant. An error would break every copy of a file, so these
/// succeed and do nothing.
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

/// `setxattrat`. From here on are the calls of Linux 6.13 and later, and the second numbers that
/// x32 has for all calls.
const FIRST_UNKNOWN_CALL: u32 = 463;
/// The bits of a socket's type that are no flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// Filters this thread, and all that it starts. TCP sockets can be made only if `allows_tcp`.
pub fn apply(allows_tcp: bool) -> Result<(), seccompiler::Error> {
    let ignored = IGNORED.iter().map(|call| (*call, Vec::new())).collect();
    seccompiler::apply_filter(&answering(0, ignored)?)?;
    seccompiler::apply_filter(&answering(libc::EPERM, forbidden(allows_tcp)?)?)?;
    seccompiler::apply_filter(&unknown_calls())
}

fn forbidden(allows_tcp: bool) -> Result<Calls, BackendError> {
    let mut calls: Calls = FORBIDDEN.iter().map(|call| (*call, Vec::new())).collect();
    calls.insert(
        libc::SYS_socket,
        if allows_tcp {
            sockets_but_tcp()?
        } else {
            Vec::new()
        },
    );
    // A pair of streams is only a pipe. A datagram socket could still be aimed at any other.
    calls.insert(
        libc::SYS_socketpair,
        socket_types_but(&[libc::SOCK_STREAM, libc::SOCK_SEQPACKET])?,
    );
    // TCP Fast Open connects without `connect`.
    let fast_open = libc::MSG_FASTOPEN as u64;
    for (call, flags) in [
        (libc::SYS_sendto, 3),
        (libc::SYS_sendmsg, 2),
        (libc::SYS_sendmmsg, 3),
    ] {
        calls.insert(
            call,
            vec![case(flags, SeccompCmpOp::MaskedEq(fast_open), fast_open)?],
        );
    }
    // Process -1 is all of the user's processes, and process 0 is the caller.
    calls.insert(
        libc::SYS_kill,
        vec![case(0, SeccompCmpOp::Eq, u64::from(u32::MAX))?],
    );
    calls.insert(libc::SYS_prlimit64, vec![case(0, SeccompCmpOp::Ne, 0)?]);
    Ok(calls)
}

/// Landlock's rules on ports hold for plain TCP alone, and not for other protocols of streams such
/// as MPTCP.
fn sockets_but_tcp() -> Result<Vec<SeccompRule>, BackendError> {
    let mut cases = socket_types_but(&[libc::SOCK_STREAM])?;
    cases.push(none_of(0, [libc::AF_INET, libc::AF_INET6])?);
    cases.push(none_of(2, [libc::IPPROTO_IP, libc::IPPROTO_TCP])?);
    Ok(cases)
}

fn socket_types_but(allowed: &[i32]) -> Result<Vec<SeccompRule>, BackendError> {
    (0..=SOCKET_TYPE_MASK)
        .filter(|kind| !allowed.contains(&(*kind as i32)))
        .map(|kind| case(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind))
        .collect()
}

fn none_of(argument: u8, values: [i32; 2]) -> Result<SeccompRule, BackendError> {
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

fn case(argument: u8, comparison: SeccompCmpOp, value: u64) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(vec![SeccompCondition::new(
        argument,
        SeccompCmpArgLen::Dword,
        comparison,
        value,
    )?])
}

/// A filter under which `calls` are not made and return `errno`. It kills a program of another
/// architecture.
fn answering(errno: i32, calls: Calls) -> Result<BpfProgram, BackendError> {
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        architecture,
    )?
    .try_into()
}

/// Answers calls that the lists above do not know as an older kernel would. `seccompiler` has no
/// rule for a range.
fn unknown_calls() -> BpfProgram {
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

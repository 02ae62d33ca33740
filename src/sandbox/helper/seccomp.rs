//! System calls that would lead around the other layers.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::sandbox::settings::Tier;

pub fn deny_escapes(tier: Tier) -> Result<(), Error> {
    // io_uring opens sockets without a system call that a filter could see, and the kernel's keyring holds credentials.
    let mut calls = vec![libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];
    calls.extend([libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_bpf]);
    if tier != Tier::Namespaces {
        // Without a namespace, System V objects are the host's.
        calls.extend([libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_semget, libc::SYS_semctl]);
        calls.extend([libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv]);
        calls.push(libc::SYS_msgctl);
    }
    let mut rules: BTreeMap<_, _> = calls.into_iter().map(|call| (call, Vec::new())).collect();
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| rule(1, [(SeccompCmpOp::Eq, request as c_int)]));
    rules.insert(libc::SYS_ioctl, typing.into_iter().collect::<Result<_, _>>()?);
    install(rules, libc::EPERM)
}

/// The error is one that no file gives, so a denial can be told from the output.
pub fn limit_sockets(internet: bool, unix: bool) -> Result<(), Error> {
    let families = [libc::AF_NETLINK].into_iter().chain(unix.then_some(libc::AF_UNIX));
    let families = families.chain([libc::AF_INET, libc::AF_INET6].into_iter().filter(|_| internet));
    let other_family = rule(0, families.map(|family| (SeccompCmpOp::Ne, family)))?;
    let mut rules = BTreeMap::from([(libc::SYS_socket, vec![other_family])]);
    if !unix {
        // One end of a datagram pair can still send to any path. The kernel takes a raw Unix socket as a datagram one.
        const TYPE_MASK: u64 = 0xf;
        let pairs = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule(1, [(SeccompCmpOp::MaskedEq(TYPE_MASK), kind)]));
        rules.insert(libc::SYS_socketpair, pairs.into_iter().collect::<Result<_, _>>()?);
    }
    install(rules, libc::EAFNOSUPPORT)
}

/// Matches when every comparison holds for the low half of one argument, which is all that the kernel reads of it.
fn rule(argument: u8, tests: impl IntoIterator<Item = (SeccompCmpOp, c_int)>) -> Result<SeccompRule, BackendError> {
    let condition =
        |(op, value): (_, c_int)| SeccompCondition::new(argument, SeccompCmpArgLen::Dword, op, value as u64);
    SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)
}

fn install(rules: BTreeMap<c_long, Vec<SeccompRule>>, errno: c_int) -> Result<(), Error> {
    let refuse = SeccompAction::Errno(errno.cast_unsigned());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse.clone(), std::env::consts::ARCH.try_into()?)?;
    // x32 calls pass the library's test of the architecture, under numbers that no rule names.
    const X32_BIT: u32 = 0x4000_0000;
    let instruction = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_BIT),
        instruction(libc::BPF_RET | libc::BPF_K, 0, refuse.into()),
    ];
    program.extend(BpfProgram::try_from(filter)?);
    seccompiler::apply_filter(&program)
}

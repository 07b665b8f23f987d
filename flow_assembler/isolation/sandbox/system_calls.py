"""The seccomp filters: all that Landlock leaves open, on the oldest kernel that has it.

A call that is not named here fails as if the kernel lacked it, so a later kernel's new calls open nothing.
"""

import errno
import os
import socket
import termios
from collections.abc import Iterator
from contextlib import suppress

from seccompy import Action, ArgCmp, CmpOp, Filter, syscall_nr

# Landlock judges those that take a path. The commonest come first, since a kernel before 5.11 tries them in turn.
_ALLOWED = """
    read write futex close newfstatat fstat stat lstat statx mmap munmap mprotect brk lseek getdents64 recvfrom
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    pread64 pwrite64 readv writev preadv pwritev preadv2 pwritev2 sendfile splice tee copy_file_range
    creat access faccessat faccessat2 getdents getcwd chdir fchdir readlink readlinkat statfs fstatfs umask
    mkdir mkdirat rmdir rename renameat renameat2 link linkat symlink symlinkat unlink unlinkat mknod mknodat
    ftruncate fsync fdatasync flock fadvise64 readahead close_range dup dup2 dup3 pipe pipe2
    eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime memfd_create
    sendto sendmsg recvmsg shutdown getsockname getpeername getsockopt setsockopt
    mremap madvise msync mincore mlock mlock2 munlock membarrier mbind get_mempolicy set_mempolicy
    pkey_alloc pkey_free pkey_mprotect map_shadow_stack mseal
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend sigaltstack pause
    alarm getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete restart_syscall
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times getrandom uname sysinfo getcpu
    fork vfork execve execveat exit exit_group wait4 waitid set_tid_address set_robust_list rseq futex_waitv
    getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getgroups getresuid getresgid capget
    getrlimit setrlimit getrusage getpriority sched_yield sched_getaffinity sched_getparam sched_getscheduler
    sched_getattr sched_get_priority_max sched_get_priority_min prctl arch_prctl
    seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self
"""
_SIGNALLING = "kill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
_FORBIDDEN = """
    socket connect bind listen accept accept4 ptrace process_vm_readv process_vm_writev
    unshare setns mount chroot setuid setgid setreuid setregid setresuid setresgid setgroups
"""
# Landlock has no say in a file's mode, owner or times, and seccomp cannot read a path. Copying a file within the
# temporary folder has to work, so these report success and do nothing. So do the two that leave the process group,
# by which all that a child has started is ended at one stroke.
_WITHOUT_EFFECT = """
    chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat setsid setpgid
"""
_UNSUPPORTED = """
    fallocate getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
"""
_ONLY_ON_ITSELF = "prlimit64 sched_setaffinity sched_setparam sched_setscheduler sched_setattr"
_TCGETS2 = 0x802C542A
_IOCTLS = (
    *(termios.TCGETS, _TCGETS2, termios.TIOCGWINSZ),
    *(termios.FIONREAD, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX),
)
# Not F_SETOWN, F_SETLEASE or F_NOTIFY, which signal or hold up other processes.
# By number, since some builds of Python lack the names: F_DUPFD to F_SETLKW, F_OFD_*, F_DUPFD_CLOEXEC to F_GET_SEALS.
_FCNTLS = (*range(8), *range(36, 39), *range(1030, 1035))
_NEW_NAMESPACES = 0x7E020000  # Each CLONE_NEW* flag.
_SOCKET_TYPE = 0xF
_TRUNCATION_ABI, _SIGNAL_ABI = 3, 6


def common_filter(abi: int) -> Filter:
    """For every child. `abi` is the version of the kernel's Landlock."""
    rules = Filter(Action.ERRNO | errno.ENOSYS)
    for call in _known(f"{_ALLOWED} {_SIGNALLING}"):
        rules.allow(call)
    _add_opening(rules, abi)
    # A stream's pair can reach only itself, while a datagram's can send to any address. asyncio needs one.
    rules.allow("socketpair", args=[ArgCmp(0, CmpOp.EQ, socket.AF_UNIX), _bits(1, _SOCKET_TYPE, socket.SOCK_STREAM)])
    rules.allow("clone", args=[_bits(0, _NEW_NAMESPACES, 0)])
    for call in _known(_ONLY_ON_ITSELF):
        rules.allow(call, args={0: 0})
    for command in _FCNTLS:
        rules.allow("fcntl", args={1: command})
    for request in _IOCTLS:
        rules.allow("ioctl", args={1: request})
    rules.errno("ioctl", errno.ENOTTY)
    # `Path.touch` creates a file only if this fails.
    rules.errno("utimensat", errno.EPERM, args=[ArgCmp(1, CmpOp.NE, 0), ArgCmp(2, CmpOp.EQ, 0)])
    for names, error in (
        (f"{_FORBIDDEN} {_ONLY_ON_ITSELF} socketpair clone fcntl", errno.EPERM),
        (_UNSUPPORTED, errno.EOPNOTSUPP),
        (_WITHOUT_EFFECT, 0),
    ):
        for call in _known(names):
            rules.errno(call, error)
    return rules


def own_filter(abi: int) -> Filter | None:
    """Where Landlock cannot keep signals within the sandbox, a child may signal only itself."""
    if abi >= _SIGNAL_ABI:
        return None
    rules = Filter(Action.ALLOW)
    for call in _known(_SIGNALLING):
        rules.allow(call, args=[_bits(0, 0xFFFFFFFF, os.getpid())])
        rules.errno(call, errno.EPERM)
    return rules


def _add_opening(rules: Filter, abi: int) -> None:
    for name, flags in (("open", 1), ("openat", 2)):
        for call in _known(name):
            # Landlock lets a file be opened for neither reading nor writing.
            rules.errno(call, errno.EACCES, args=[_bits(flags, os.O_ACCMODE, os.O_ACCMODE)])
            if abi < _TRUNCATION_ABI:
                rules.errno(call, errno.EACCES, args=[_bits(flags, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC)])
            rules.allow(call)
    if abi < _TRUNCATION_ABI:
        rules.errno("truncate", errno.EACCES)
    else:
        rules.allow("truncate")


def _bits(argument: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask)


def _known(names: str) -> Iterator[int]:
    for name in names.split():
        with suppress(ValueError):  # aarch64 has only the newer form of many calls.
            yield syscall_nr(name)

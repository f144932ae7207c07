//! Processor architectures, by the names that compilers give them.

use std::str::FromStr;

use object::read::macho::FatArch;
use object::{Architecture as Family, macho};

use crate::diagnostic::{Error, Result};

/// The prefixes of the names in each family of architectures. The first one that matches wins.
const FAMILIES: &[(&[&str], Family)] = &[
    (&["x86_64", "amd64"], Family::X86_64),
    (&["i386", "i486", "i586", "i686"], Family::I386),
    (&["arm64_32", "aarch64_32"], Family::Aarch64_Ilp32),
    (&["arm64", "aarch64"], Family::Aarch64),
    (&["arm", "thumb"], Family::Arm),
    (&["ppc64", "powerpc64"], Family::PowerPc64),
    (&["ppc", "powerpc"], Family::PowerPc),
    (&["riscv64"], Family::Riscv64),
    (&["riscv32"], Family::Riscv32),
    (&["loongarch64"], Family::LoongArch64),
    (&["loongarch32"], Family::LoongArch32),
    (&["mips64"], Family::Mips64),
    (&["mips"], Family::Mips),
    (&["s390x", "systemz"], Family::S390x),
    (&["sparc64", "sparcv9"], Family::Sparc64),
    (&["sparc"], Family::Sparc),
    (&["wasm32"], Family::Wasm32),
    (&["wasm64"], Family::Wasm64),
    (&["avr"], Family::Avr),
    (&["bpf"], Family::Bpf),
    (&["csky"], Family::Csky),
    (&["hexagon"], Family::Hexagon),
    (&["m68k"], Family::M68k),
    (&["msp430"], Family::Msp430),
    (&["xtensa"], Family::Xtensa),
];

/// An architecture such as `x86_64` or `arm64`. It selects a slice of a universal binary. Any other object must be
/// built for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    name: String,
    family: Family,
}

impl FromStr for Architecture {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = FAMILIES.iter().find(|(prefixes, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)));
        let &(_, family) = found.ok_or_else(|| Error::usage(format_args!("unknown architecture: {name}")))?;
        Ok(Self { name: name.to_owned(), family })
    }
}

impl Architecture {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Fails unless an object that is for `found` has this architecture.
    pub(crate) fn check(&self, found: Family) -> Result<()> {
        let family = match found {
            Family::X86_64_X32 => Family::X86_64,
            Family::Mips64_N32 => Family::Mips64,
            Family::Sparc32Plus => Family::Sparc,
            other => other,
        };
        if family == self.family {
            return Ok(());
        }
        Err(Error::usage(format_args!("the object is for {found:?}, not for the requested architecture {}", self.name)))
    }
}

/// What Apple's tools call a part of a universal binary.
pub(super) fn slice_name(entry: &impl FatArch) -> &'static str {
    match (entry.cputype(), entry.cpusubtype().id()) {
        (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_H) => "x86_64h",
        (macho::CPU_TYPE_X86_64, _) => "x86_64",
        (macho::CPU_TYPE_X86, _) => "i386",
        (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64E) => "arm64e",
        (macho::CPU_TYPE_ARM64, _) => "arm64",
        (macho::CPU_TYPE_ARM64_32, _) => "arm64_32",
        (macho::CPU_TYPE_ARM, macho::CPU_SUBTYPE_ARM_V6) => "armv6",
        (macho::CPU_TYPE_ARM, macho::CPU_SUBTYPE_ARM_V7) => "armv7",
        (macho::CPU_TYPE_ARM, macho::CPU_SUBTYPE_ARM_V7S) => "armv7s",
        (macho::CPU_TYPE_ARM, macho::CPU_SUBTYPE_ARM_V7K) => "armv7k",
        (macho::CPU_TYPE_ARM, _) => "arm",
        (macho::CPU_TYPE_POWERPC, _) => "ppc",
        (macho::CPU_TYPE_POWERPC64, _) => "ppc64",
        _ => "an unknown architecture",
    }
}

"""What a path's name says, which the index, the guards and verification all ask."""

import pytest

from khtui.kernel.paths import is_indexed, is_kernel_code, is_userspace, language_of


@pytest.mark.parametrize(
    ("path", "userspace"),
    [
        ("usr/gen_init_cpio.c", True),
        ("usr/initramfs_data.S", False),
        ("usr/Kconfig", False),
        ("arch/x86/tools/relocs.h", True),
        ("arch/mips/boot/tools/relocs.c", True),
        ("arch/arm64/tools/sysreg", False),
        ("tools/perf/Makefile", True),
        ("drivers/usr/tools/x.c", False),
    ],
)
def test_a_file_is_either_the_kernel_s_or_a_program_s(path, userspace):
    assert (is_userspace(path), is_kernel_code(path)) == (userspace, not userspace)


@pytest.mark.parametrize(
    ("path", "language", "indexed"),
    [
        ("a/b.h", "c", True),
        ("a/b.c_shipped", "c", False),
        ("a/b.hxx", "cpp", True),
        ("a/vmlinux.lds.S", "assembly", True),
        ("a/b.dtsi", "other_c", False),
        ("scripts/Makefile.lib", "make", False),
        ("Documentation/kbuild/makefiles.rst", "text", False),
        ("lib/Kconfig.debug", "kconfig", False),
        ("arch/x86/configs/i386_defconfig", "script", False),
        ("a.c/c", "text", False),
    ],
)
def test_the_language_of_a_file(path, language, indexed):
    assert (language_of(path), is_indexed(path)) == (language, indexed)

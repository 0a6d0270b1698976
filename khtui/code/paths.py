"""The former home of these names. Import them from `khtui.kernel.paths`."""

from khtui.kernel.paths import folders_above, is_under, is_userspace

__all__ = ["folders_above", "is_under", "is_userspace"]

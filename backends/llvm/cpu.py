"""A processor that LLVM can compile for, and what its vector unit offers."""

from dataclasses import dataclass
from functools import cached_property

from streamlang.passes.target import Target


@dataclass(frozen=True)
class Cpu:
    triple: str
    name: str
    features: str  # as LLVM lists them: "+avx2,-avx512f"

    @cached_property
    def _enabled(self) -> set[str]:
        return {feature[1:] for feature in self.features.split(",") if feature.startswith("+")}

    def has(self, feature: str) -> bool:
        return feature in self._enabled

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw") else 32 if self.has("avx2") else 16

    @property
    def has_dear_wide_vectors(self) -> bool:
        """Whether some code is slower for using 512-bit registers, as on Intel's cores."""
        return self.has("avx512bw") and not self.name.startswith("znver")

    @property
    def target(self) -> Target:
        shuffles = self.is_arm or self.has("ssse3")
        return Target(
            self.vector_bytes,
            vector_registers=32 if self.is_arm or self.has("avx512bw") else 16,
            lookup_entries={1: 32, 2: 32, 4: 16, 8: 8} if shuffles else {},
            copies_blocks=True,
            compresses_stores=True,
            omits_tags=True,
            is_out_of_order=True,
        )


_X86 = "x86_64-unknown-linux-gnu"
_SSE4 = "+ssse3,+sse4.1,+sse4.2,+popcnt"
_AVX2 = _SSE4 + ",+avx,+avx2,+fma,+bmi,+bmi2,+lzcnt"
FAMILIES = {
    "sse2": Cpu(_X86, "x86-64", ""),
    "sse4": Cpu(_X86, "x86-64-v2", _SSE4),
    "avx2": Cpu(_X86, "x86-64-v3", _AVX2),
    "avx512": Cpu(_X86, "x86-64-v4", _AVX2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl"),
    "neon": Cpu("aarch64-unknown-linux-gnu", "generic", "+neon"),
}

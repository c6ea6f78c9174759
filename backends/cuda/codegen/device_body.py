"""The text of a function on the device, where memory is aligned and groups share the control."""

from ...llvm.abi import Status
from ...llvm.functions import CONTEXT
from ...llvm.remainder import exact_remainder
from ...llvm.text import Body, Reg, i64
from ..abi import Word
from .collectives import Collectives

_ON_THE_DEVICE = 'syncscope("device") monotonic'


def _aligned(value: Reg) -> str:
    """PTX splits an access that is not known to be aligned."""
    return f"align {max(1, value.bits // 8)}"


class DeviceBody(Body):
    block: Collectives

    def load(self, element: str, lanes: int, address: Reg, tag: str = "") -> Reg:
        model = Reg(element, lanes, "")
        return self.new(element, lanes, f"load {model.type}, {address}, {_aligned(model)}{tag}")

    def store(self, value: Reg, address: Reg, tag: str = "") -> None:
        self.do(f"store {value}, {address}, {_aligned(value)}{tag}")

    def stack(self, type: str, alignment: int = 8) -> Reg:
        return super().stack(type, alignment)

    def binary(self, opcode: str, a: Reg, b: Reg | float) -> Reg:
        if opcode == "frem" and isinstance(b, Reg):
            return exact_remainder(self, a, b)
        if opcode in ("shl", "lshr") and a.bits == 64 and isinstance(b, Reg) and b.text[0] == "%":
            # LLVM 22 drops a test that the count is under 64, as PTX clamps counts by itself.
            # But PTX sees only their low half, so LLVM must not know that this is the same count.
            b = self.hidden(b)
        return super().binary(opcode, a, b)

    def hidden(self, word: Reg) -> Reg:
        """The same integer, as far as LLVM can tell another. It costs no instruction."""
        number = self.cast("bitcast", word, "float" if word.bits == 32 else "double")
        return self.cast("bitcast", self.intrinsic("arithmetic.fence", number), word.element)

    def global_address(self, word: Reg) -> Reg:
        """By this way round, LLVM learns that the address is in global memory."""
        space = "ptr addrspace(1)"
        return self.cast("addrspacecast", self.cast("inttoptr", word, space), "ptr")

    def place(self, word: int) -> Reg:
        return self.offset("i64", CONTEXT, i64(word))

    def given(self, word: int) -> Reg:
        """A word of the control that no group changes."""
        return self.load("i64", 0, self.place(word), ", !invariant.load !{}")

    def is_over(self) -> Reg:
        """Whether the launch is to stop. Threads may read it at different times, so they vote."""
        status = self.new("i64", 0, f"load volatile i64, {self.place(Word.STATUS)}, align 8")
        return self.block.any(self.compare("ne", status, Status.DONE))

    def update(self, operation: str, word: int, value: Reg) -> Reg:
        """Changes a word of the control atomically, and gives what it was."""
        text = f"atomicrmw {operation} {self.place(word)}, {value} {_ON_THE_DEVICE}"
        return self.new("i64", 0, text)

    def set_if_zero(self, word: int, value: Reg) -> None:
        self.do(f"cmpxchg {self.place(word)}, i64 0, {value} {_ON_THE_DEVICE} monotonic")

    def raise_to(self, word: int, value: Reg) -> None:
        """Remembers what this call has reported, so that a loop does not repeat it."""
        reported = self.counter()

        def report() -> None:
            self.store(value, reported)
            is_first = self.compare("eq", self.block.number(), 0)
            self.branch(is_first, lambda: self.update("umax", word, value))

        self.branch(self.compare("ugt", value, self.load("i64", 0, reported)), report)

    def counter(self) -> Reg:
        """A variable that is 0 when the function starts."""
        variable = self.stack("i64")
        self._entry.append(f"  store i64 0, {variable}, align 8")
        return variable

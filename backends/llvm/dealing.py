"""The loop in which a node takes the pieces of a region, so that it needs no GIL between them."""

from enum import IntEnum

from .abi import ENTRY, Status


class Deal(IntEnum):
    """The places in its first argument, an array of i64. The other two are passed on."""

    NEXT = 0  # the address of the number of the next piece, which nodes may share
    STRIDE = 1  # what taking a piece adds to that
    PIECES = 2
    ENTRY = 3  # the region's function
    ARGUMENTS = 4  # the address of a row for each piece
    ROW_BYTES = 5
    DONE = 6  # how many this node has run


def dealer_text() -> str:
    slots = "\n".join(
        f"  %{x.name}.at = getelementptr i64, ptr %deal, i64 {x.value}\n"
        f"  %{x.name} = load {'ptr' if x in (Deal.NEXT, Deal.ENTRY, Deal.ARGUMENTS) else 'i64'}, "
        f"ptr %{x.name}.at"
        for x in Deal
    )
    return f"""
define i32 @{ENTRY}(ptr %deal, ptr %context, ptr %cancel) nounwind {{
start:
{slots}
  br label %take
take:
  %done = phi i64 [ 0, %start ], [ %more, %work ]
  %piece = atomicrmw add ptr %NEXT, i64 %STRIDE monotonic
  %is_left = icmp slt i64 %piece, %PIECES
  br i1 %is_left, label %work, label %over
work:
  %offset = mul i64 %piece, %ROW_BYTES
  %row = getelementptr i8, ptr %ARGUMENTS, i64 %offset
  %status = call i32 %ENTRY(ptr %row, ptr %context, ptr %cancel)
  %more = add i64 %done, 1
  %is_done = icmp eq i32 %status, {Status.DONE}
  br i1 %is_done, label %take, label %stopped
stopped:
  ret i32 %status
over:
  store i64 %done, ptr %DONE.at
  ret i32 {Status.DONE}
}}
"""

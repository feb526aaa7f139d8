"""What has gone wrong with a model since it was chosen, and so what to try next."""

import re
from dataclasses import dataclass, field, replace

from tabmind.loading.plan import Plan
from tabmind.manifest import Precision

# Below this a model is of little use, and its cache is no longer what fills the memory.
_SMALLEST_WORTH_TRYING = 1_024
# As WebGPU, onnxruntime and JavaScript engines word it.
_OUT_OF_MEMORY = re.compile(
    r"out.?of.?(device.?)?memory|bad_alloc|(failed to|could not) allocate|allocation failed", re.I
)


def is_out_of_memory(cause: str) -> bool:
    return bool(_OUT_OF_MEMORY.search(cause))


@dataclass(frozen=True)
class Setbacks:
    failed: dict[Precision, str] = field(default_factory=dict)
    context: int | None = None  # the largest that may still fit
    restarts: int = 0

    def without(self, plan: Plan, cause: str) -> "Setbacks":
        return replace(self, failed={**self.failed, plan.precision: f"{plan.label} failed: {cause.rstrip('.')}."})

    def smaller_than(self, plan: Plan, cause: str) -> "Setbacks":
        if plan.context > _SMALLEST_WORTH_TRYING:
            return replace(self, context=max(plan.context // 2, _SMALLEST_WORTH_TRYING))
        failed = self.without(plan, cause).failed
        # q4 needs more memory than q4f16.
        return Setbacks({**failed, "q4": failed[plan.precision]} if plan.precision == "q4f16" else failed)

    def after_stop(self, plan: Plan, cause: str) -> "Setbacks":
        """A GPU is lost for many passing reasons. If it happens again, memory is the likely one."""
        if is_out_of_memory(cause) or self.restarts:
            return self.smaller_than(plan, cause)
        return replace(self, restarts=1)

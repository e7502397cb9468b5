"""The lint step that keeps the includes of src/ in order."""

import unittest
from itertools import pairwise

from harness import EXAMPLES, Case


class Layers(Case):
    def faults(self, files: dict[str, str], status: int) -> str:
        root = self.folder / self.id()
        for name, header in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f'#include "{header}"\n')
        return self.call(EXAMPLES.parent / ".ci/layers.py", root, status=status).stderr

    def test_includes_may_point_down(self) -> None:
        self.faults({"api/a/x.h": "api/b/y.h", "api/b/y.h": "ir/z.h", "ir/z.h": "cuda.h"}, 0)

    def test_none_points_up_or_across(self) -> None:
        files = {"ir/x.h": "../check/y.h", "check/y.h": "profile/z.h", "profile/z.h": "ir/x.h"}
        said = self.faults({**files, "new/w.h": "ir/x.h"}, 1)
        self.assertIn("src/ir/x.h:1 includes check/y.h", said)
        self.assertIn("profile is not below check", said)
        self.assertIn("src/new is in no layer", said)

    def test_subfolders_form_no_circle(self) -> None:
        files = {f"device/{own}/x.h": f"device/{other}/x.h" for own, other in pairwise("abca")}
        self.assertIn("src/device/c/x.h:1 includes device/a/x.h", self.faults(files, 1))

    def test_a_folder_has_at_most_30_files(self) -> None:
        self.faults({f"ir/{number}.h": "" for number in range(30)}, 0)
        self.assertIn("src/ir has 31 files", self.faults({"ir/more.h": ""}, 1))


if __name__ == "__main__":
    unittest.main()

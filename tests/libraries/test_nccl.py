"""NCCL between several virtual GPUs: its results, and its messages where GPUs would hang."""

import os
import unittest
from pathlib import Path

from harness import NVCC, SOFTWARP, Case

FAILED = "stream 719, communicator"


class Ranks(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.call(NVCC, Path(__file__).resolve().parent / "ranks.cpp", "-lnccl", "-o", "ranks")

    def play(self, *words):
        done = self.call(SOFTWARP, "run", "--gpus", "3", "--", "./ranks", *words)
        return sorted(done.stdout.splitlines()), done.stderr

    def assert_all_is_well(self, outcome, ranks):
        lines = [f"rank {rank}: stream 0, communicator 0" for rank in range(ranks)]
        self.assertEqual(outcome, (lines, ""))

    def test_one_thread_drives_two_gpus(self):
        self.assert_all_is_well(self.play("one-thread"), 2)

    def test_all_collectives_between_threads(self):
        self.assert_all_is_well(self.play("collectives", "threads", "3"), 3)

    def test_all_collectives_between_processes_leave_no_file(self):
        self.assert_all_is_well(self.play("collectives", "processes", "3"), 3)
        self.assertEqual([name for name in os.listdir("/dev/shm") if "softwarp" in name], [])

    def test_ranks_that_disagree_on_a_count_are_both_named(self):
        lines, errors = self.play("counts", "processes", "2")
        self.assertEqual(lines, [f"rank 0: {FAILED} 5", f"rank 1: {FAILED} 5"])
        self.assertIn(
            "rank 0 called ncclAllReduce(16 x ncclInt32, ncclSum), "
            "where rank 1 called ncclAllReduce(8 x ncclInt32, ncclSum)",
            errors,
        )

    def test_ranks_that_disagree_on_the_collective_are_both_named(self):
        _, errors = self.play("kinds", "threads", "2")
        self.assertRegex(errors, r"rank 0 called ncclAllReduce.*rank 1 called ncclBroadcast")

    def test_two_sends_that_wait_for_each_other_are_a_deadlock(self):
        lines, errors = self.play("sends", "processes", "2")
        self.assertEqual(lines, [f"rank 0: {FAILED} 5", f"rank 1: {FAILED} 5"])
        self.assertRegex(errors, r"deadlock: rank 0 waits in ncclSend.*rank 1 waits in ncclSend")

    def test_two_communicators_in_opposite_orders_are_a_deadlock(self):
        lines, errors = self.play("crossed", "processes", "2")
        self.assertEqual(lines, ["rank 0: stream 719", "rank 1: stream 719"])
        self.assertRegex(errors, r"deadlock: .*of another communicator waits in ncclAllReduce")

    def test_a_rank_that_has_left_is_not_waited_for(self):
        lines, errors = self.play("leaves", "threads", "2")
        self.assertEqual(lines, [f"rank 0: {FAILED} 6"])
        self.assertIn("for rank 1, which has destroyed or aborted its communicator", errors)

    def test_joining_ends_with_the_process_that_made_the_id(self):
        lines, errors = self.play("maker")
        self.assertEqual(lines, ["communicator 6"])
        self.assertIn("ncclGetUniqueId has gone, while rank 0 waits for rank 1 to join", errors)

    def test_survivors_of_a_killed_rank_can_go_on(self):
        lines, errors = self.play("dies", "processes", "3")
        self.assert_all_is_well((lines, ""), 2)
        self.assertIn("for rank 2, whose process has ended", errors)


if __name__ == "__main__":
    unittest.main()

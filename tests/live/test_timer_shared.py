"""The cases of stacks, names, waits and faults, run again on the timer sampler."""

import pathlib
import sys

from on_timer import OnTimer

sys.path.insert(0, str(pathlib.Path(__file__).parent))

# The rest are of the converter alone, or of what only perf events have.
CASES = {
    "test_stacks.Complete": "gcc static vdso assembly_without_unwind_information inlined_functions",
    "test_stacks.Truncated": """frame_larger_than_the_stack_copy small_stack_copy signal_stack
        frame_pointer_chains""",
    "test_stacks.ConvertedAgain": "perf_data_gives_the_same_stacks",
    "test_names_identity.Files": """changed_after_the_run deleted_while_it_runs a_program_in_a_memfd
        overwritten_at_once_with_its_times_kept self_contained_needs_no_binary_and_no_cache""",
    "test_names_identity.Processes": """another_library_at_the_same_address fork_without_exec
        exec_from_a_thread""",
    "test_names_symbols.Linkers": "32_bit",
    "test_jit.Maps": """as_runtimes_and_people_write_them a_map_that_is_written_at_exit
        each_sample_has_the_name_of_its_time a_child_has_its_parents_code_and_its_own""",
    "test_waits.Waits": """each_wait_has_its_time_and_stack outputs_agree preemption_is_not_blocking
        many_short_waits_do_not_outrank_a_long_one a_thread_that_calls_exec_did_not_run_all_along
        an_open_wait_counts_to_the_end""",
    "test_record_faults.Faults": """a_killed_recorder_leaves_its_samples_and_a_running_target
        the_file_size_limit a_full_disk the_reader_dies a_slow_snapshot_drops_nothing
        two_recorders_share_a_folder_and_a_cache""",
    "test_record_command.Samples": "no_inherit_follows_threads_but_not_children",
    "test_record_command.Stacks": "stack_copies_hold_no_environment_even_of_short_processes",
    "test_record_command.Surroundings": """the_exit_status_is_the_commands
        a_lingering_grandchild_does_not_hold_us duration_ends_the_command_with_status_0
        a_signal_for_us_alone_is_passed_on the_job_can_be_stopped_and_continued""",
    "test_record_command.Converter": "ctrl_c_for_the_whole_job_still_gives_a_report",
    "test_record_targets.Attach": """it_ends_when_the_target_does ctrl_c_leaves_the_target_running
        a_process_whose_main_thread_has_exited tid_takes_only_that_thread""",
}


def load_tests(_loader, suite, _pattern):
    for path, names in CASES.items():
        module, name = path.split(".")
        case = type(name, (OnTimer, getattr(__import__(module), name)), {"__module__": __name__})
        suite.addTests(case(f"test_{name}") for name in names.split())
    return suite

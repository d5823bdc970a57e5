"""The same few examples on each run, or with `--hypothesis-profile thorough` many fresh ones."""

from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "quick",
    max_examples=40,
    stateful_step_count=30,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.register_profile(
    "thorough",
    settings.get_profile("quick"),
    max_examples=2000,
    stateful_step_count=50,
    derandomize=False,
    print_blob=True,
)
settings.load_profile("quick")


def costly(times):
    """Settings for a test whose examples each take so many times as long as most."""
    return settings(max_examples=settings.default.max_examples // times)

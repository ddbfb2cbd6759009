"""The ways of choosing one input after another."""

import random
import sys
import time

from confinement import names_a_new_url
from mutations import mutated
from trials import pack, unpack

_SHARE_FROM_KEPT = 0.3
_MAX_KEPT_SECONDS = 0.2
"""A slower input is not damaged further, since its offspring would be as slow."""
_INPUTS_AFTER_A_FINDING = 3000
"""A run goes on for so long, to show other faults that can be mended along with the first."""
_PROGRESS_EVERY = 10_000


def fixed(trials, count):
    """Try the same inputs every time, whatever comes of them."""
    for step in range(count):
        rng = random.Random(step)  # one for each input, so that a timestamp in one seed changes no other input
        number = _pick_slot(trials.slots, rng)
        seed = trials.slots[number].seed
        data = mutated(seed, rng)
        if not names_a_new_url(data, seed):
            trials.run(number, data)


def in_a_row(trials, count, random_seed):
    """Try different inputs until `count` in a row have passed. Those that show something new are damaged further."""
    rng = random.Random(random_seed)
    kept = []
    tried = {hash((slot.file, slot.seed)) for slot in trials.slots}
    left = count
    while left:
        if kept and rng.random() < _SHARE_FROM_KEPT:
            number, parent = rng.choice(kept)
        else:
            number = _pick_slot(trials.slots, rng)
            parent = trials.slots[number].seed
        slot = trials.slots[number]
        data = mutated(parent, rng)
        key = hash((slot.file, data))
        if key in tried or names_a_new_url(data, slot.seed):
            continue
        tried.add(key)
        start = time.process_time()
        is_new = trials.run(number, data)
        if is_new and time.process_time() - start < _MAX_KEPT_SECONDS:
            kept.append((number, data))
        left -= 1
        if trials.findings:
            left = min(left, _INPUTS_AFTER_A_FINDING)
        elif left and left % _PROGRESS_EVERY == 0:
            print(f"  so far {trials.counts}", flush=True)


def _pick_slot(slots, rng):
    """Return the number of a slot. Each case is as likely as any other, however many slots it has."""
    case = rng.choice(list(dict.fromkeys(slot.input for slot in slots)))
    return rng.choice([number for number, slot in enumerate(slots) if slot.input is case])


def replay(trials, files):
    """Try the kept inputs in these files again."""
    for file in files:
        number, data = unpack(file.read_bytes())
        trials.run(number, data, always_whole_way=True)


class Guided:
    """Has atheris choose the inputs by the code that they reach. That makes each input several times slower."""

    def __init__(self, trials, packages):
        import atheris

        self._atheris = atheris
        self._trials = trials
        self._seeds = [pack(number, slot.seed) for number, slot in enumerate(trials.slots)]
        for name, module in list(sys.modules.items()):
            if name.startswith(packages):
                self._instrument(module, name)

    def run(self, count):
        """Try about `count` inputs. This ends the process, with the status 1 after a finding."""
        max_length = 2 * max(map(len, self._seeds))
        # The caps on time and memory are those of `Trials`.
        flags = [f"-runs={count}", f"-max_len={max_length}", "-len_control=0", "-cross_over=0", "-rss_limit_mb=0"]
        self._atheris.Setup([sys.argv[0], *flags, "-verbosity=0"], self._try, custom_mutator=self._mutate)
        self._atheris.Fuzz()

    def _instrument(self, owner, module_name):
        for item in list(vars(owner).values()):
            item = getattr(item, "__wrapped__", item)
            if getattr(item, "__module__", None) != module_name:
                continue
            if isinstance(item, type):
                self._instrument(item, module_name)
            elif hasattr(item, "__code__"):
                self._atheris.instrument_func(item)

    def _try(self, packed):
        if not packed or packed[0] >= len(self._seeds):
            return
        number, data = unpack(packed)
        if not names_a_new_url(data, self._trials.slots[number].seed):
            self._trials.run(number, data)
        if self._trials.findings:
            sys.exit(1)

    def _mutate(self, packed, max_length, random_seed):
        rng = random.Random(random_seed)
        if len(packed) < 2 or rng.random() < 0.5:
            packed = rng.choice(self._seeds)
        number, data = unpack(packed)
        data = self._atheris.Mutate(data, len(data)) if rng.random() < 0.15 else mutated(data, rng)
        return pack(number, data)[:max_length]

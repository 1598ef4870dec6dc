from aesweep.launchers.throttle import ThreadThrottle


class Machine:
    """A worker's clocks, where other programs leave `free` cores."""

    def __init__(self, free):
        self.free, self.now, self.own = free, 0.0, 0.0
        self.throttle = ThreadThrottle(lambda: self.now, lambda: self.own)

    def train(self, seconds, offered):
        used = []
        for _ in range(seconds * 10):
            used.append(self.throttle.threads(offered))
            self.now += 0.1
            self.own += 0.1 * min(1, self.free / used[-1])
        return used


def test_an_idle_machine_keeps_every_thread():
    assert set(Machine(free=8).train(100, offered=8)) == {8}


def test_threads_shrink_to_the_free_cores_and_grow_back():
    machine = Machine(free=2)
    used = machine.train(300, offered=8)
    assert used.count(2) > 0.95 * len(used)
    machine.free = 8
    assert machine.train(70, offered=8)[-1] == 8


def test_waiting_for_a_job_is_no_sign_of_a_crowd():
    machine = Machine(free=4)
    machine.train(1, offered=4)
    machine.now += 30
    machine.throttle.restart()
    assert set(machine.train(5, offered=4)) == {4}

// Threads that run the same code, and share out the tasks of each loop.
//
// Each thread has a run of neighbouring tasks, so that it reads the weights as one stream. When those are done it
// takes what is left of the others' runs: a thread that comes late, or is slow, holds nobody up.
#include <stdatomic.h>

#define COUNTERS_APART 16 // two cache lines

typedef struct {
    int (*yield_core)(void); // the system's function
    // Zeros at first, COUNTERS_APART from each other. The first counts the finished tasks of all loops so far. Then one
    // for each thread's run, with the loop's number in its upper half and the tasks that were taken in its lower.
    atomic_llong *counters;
    float *scratch; // [thread][scratch_size]
    int threads, scratch_size;
} WorkQueue;

typedef struct {
    const WorkQueue *queue;
    float *scratch;
    int thread;
    int runs_emptied, finished; // by this thread in this loop
    long long loop, tasks_before;
} Worker;

INLINE Worker worker_of(const WorkQueue *queue, int thread) {
    return (Worker){queue, queue->scratch + (size_t)thread * queue->scratch_size, thread};
}

INLINE int run_start(const Worker *worker, int thread, int tasks) {
    return (long long)tasks * thread / worker->queue->threads;
}

// One of the loop's tasks; or -1, once all of them are finished.
static int claim(Worker *worker, int tasks) {
    const WorkQueue *queue = worker->queue;
    long long none_taken = worker->loop << 32;
    for (; worker->runs_emptied < queue->threads; worker->runs_emptied++) {
        int owner = (worker->thread + worker->runs_emptied) % queue->threads, start = run_start(worker, owner, tasks);
        int size = run_start(worker, owner + 1, tasks) - start;
        atomic_llong *counter = queue->counters + (owner + 1) * COUNTERS_APART;
        for (long long seen = atomic_load(counter), taken; (taken = seen < none_taken ? 0 : seen - none_taken) < size;)
            if (atomic_compare_exchange_weak(counter, &seen, none_taken + taken + 1)) return start + taken;
    }
    atomic_fetch_add(queue->counters, worker->finished);
    worker->tasks_before += tasks;
    for (int spins = 0; atomic_load(queue->counters) < worker->tasks_before;) {
        if (spins < 2000) relax(), spins++;
        else queue->yield_core(); // The last task's thread may be waiting for this core.
    }
    worker->loop++;
    worker->runs_emptied = worker->finished = 0;
    return -1;
}

#define SHARED_FOR(task, tasks, worker) for (int task; (task = claim(worker, tasks)) >= 0; (worker)->finished++)

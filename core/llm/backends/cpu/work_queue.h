// Threads that run the same code, and share out the tasks of each loop. One that comes late finds its share done.
#include <sched.h>
#include <stdatomic.h>

typedef struct {
    atomic_int begun, finished; // tasks, counted over all loops so far
} WorkQueue;

typedef struct {
    WorkQueue *queue;
    int before; // the tasks of the loops that this thread has left
} Worker;

// One of the loop's tasks; or -1, once all of them are finished.
static int claim(Worker *worker, int tasks) {
    WorkQueue *queue = worker->queue;
    int end = worker->before + tasks, next = atomic_load(&queue->begun);
    while (next < end)
        if (atomic_compare_exchange_weak(&queue->begun, &next, next + 1)) return next - worker->before;
    for (int spins = 0; atomic_load(&queue->finished) < end;) {
        if (spins < 2000) relax(), spins++;
        else sched_yield(); // The last task's thread may be waiting for this core.
    }
    worker->before = end;
    return -1;
}

#define SHARED_FOR(task, tasks, worker) \
    for (int task; (task = claim(worker, tasks)) >= 0; atomic_fetch_add(&(worker)->queue->finished, 1))

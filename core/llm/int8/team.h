// Threads that run the same code, and share out the tasks of each loop. One that comes late finds its share done.
#include <sched.h>
#include <stdatomic.h>

typedef struct {
    atomic_int begun, finished; // tasks, counted over all loops so far
} Team;

typedef struct {
    Team *team;
    int before; // the tasks of the loops that this thread has left
} Member;

// One of the loop's tasks; or -1, once all of them are finished.
static int claim(Member *member, int tasks) {
    Team *team = member->team;
    int end = member->before + tasks, next = atomic_load(&team->begun);
    while (next < end)
        if (atomic_compare_exchange_weak(&team->begun, &next, next + 1)) return next - member->before;
    for (int spins = 0; atomic_load(&team->finished) < end;) {
        if (spins < 2000) relax(), spins++;
        else sched_yield(); // The last task's thread may be waiting for this core.
    }
    member->before = end;
    return -1;
}

#define SHARED_FOR(task, tasks, member) \
    for (int task; (task = claim(member, tasks)) >= 0; atomic_fetch_add(&(member)->team->finished, 1))

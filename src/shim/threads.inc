// The C library's functions with which threads order each other.
//   SYNCHRONISES(name, effect, the argument that is the lock)

SYNCHRONISES(pthread_mutex_lock, kAcquires, a)
SYNCHRONISES(pthread_mutex_trylock, kAcquires, a)
SYNCHRONISES(pthread_mutex_timedlock, kAcquires, a)
SYNCHRONISES(pthread_mutex_clocklock, kAcquires, a)
SYNCHRONISES(pthread_mutex_unlock, kReleases, a)
SYNCHRONISES(mtx_lock, kAcquires, a)
SYNCHRONISES(mtx_trylock, kAcquires, a)
SYNCHRONISES(mtx_timedlock, kAcquires, a)
SYNCHRONISES(mtx_unlock, kReleases, a)

SYNCHRONISES(pthread_rwlock_rdlock, kAcquires, a)
SYNCHRONISES(pthread_rwlock_tryrdlock, kAcquires, a)
SYNCHRONISES(pthread_rwlock_timedrdlock, kAcquires, a)
SYNCHRONISES(pthread_rwlock_clockrdlock, kAcquires, a)
SYNCHRONISES(pthread_rwlock_wrlock, kAcquires, a)
SYNCHRONISES(pthread_rwlock_trywrlock, kAcquires, a)
SYNCHRONISES(pthread_rwlock_timedwrlock, kAcquires, a)
SYNCHRONISES(pthread_rwlock_clockwrlock, kAcquires, a)
SYNCHRONISES(pthread_rwlock_unlock, kReleases, a)

SYNCHRONISES(pthread_spin_lock, kAcquires, a)
SYNCHRONISES(pthread_spin_trylock, kAcquires, a)
SYNCHRONISES(pthread_spin_unlock, kReleases, a)

SYNCHRONISES(sem_wait, kAcquires, a)
SYNCHRONISES(sem_trywait, kAcquires, a)
SYNCHRONISES(sem_timedwait, kAcquires, a)
SYNCHRONISES(sem_clockwait, kAcquires, a)
SYNCHRONISES(sem_post, kReleases, a)

SYNCHRONISES(pthread_barrier_wait, kReleases | kAcquires, a)
// Another thread may return from these before the one that called the function has.
SYNCHRONISES(pthread_once, kWaits, a)
SYNCHRONISES(call_once, kWaits, a)

// Whoever signals a condition need not hold its mutex.
SYNCHRONISES(pthread_cond_wait, kReleases | kWaits, b)
SYNCHRONISES(pthread_cond_timedwait, kReleases | kWaits, b)
SYNCHRONISES(pthread_cond_clockwait, kReleases | kWaits, b)
SYNCHRONISES(cnd_wait, kReleases | kWaits, b)
SYNCHRONISES(cnd_timedwait, kReleases | kWaits, b)

SYNCHRONISES(pthread_create, kCreates, a)
SYNCHRONISES(thrd_create, kCreates, a)
SYNCHRONISES(pthread_join, kWaits, a)
SYNCHRONISES(pthread_tryjoin_np, kWaits, a)
SYNCHRONISES(pthread_timedjoin_np, kWaits, a)
SYNCHRONISES(pthread_clockjoin_np, kWaits, a)
SYNCHRONISES(thrd_join, kWaits, a)
SYNCHRONISES(sched_yield, kWaits, a)

// These order nothing. Their kin are in system_calls.inc.
SYNCHRONISES(sleep, kSleeps, a)
SYNCHRONISES(usleep, kSleeps, a)

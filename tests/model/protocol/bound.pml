/* A bound has a small value and a larger one, which -DLARGE=1 chooses. */
#ifndef LARGE
#define LARGE 0
#endif
#define BOUND(small, large) (LARGE * (large) + (1 - LARGE) * (small))

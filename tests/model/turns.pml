/* Three pushing waves take turns, so that one can judge while another refills. */
#define PUSHING 1
#define WAVES 3
#define LEVELS 1
#define LOOKS 2

#include "protocol/looks.pml"

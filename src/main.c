#include <stdio.h>

int main(void)
{
    puts("wsfs " WSFS_VERSION);
    return 0;
}

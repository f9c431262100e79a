/* usage: full_screen TSTP|STOP group|self
 *
 * Treats its terminal as an editor does. On Ctrl-Z it restores the terminal, sends the signal, and
 * waits for SIGCONT. It reports every other key, and ends with status 7 on "q". */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define CONTROL_Z 0x1a

int main(int argc, char **argv)
{
    struct termios cooked;
    if (argc != 3 || tcgetattr(STDIN_FILENO, &cooked) < 0)
        return 2;
    struct termios raw = cooked;
    cfmakeraw(&raw);

    sigset_t continued;
    sigemptyset(&continued);
    sigaddset(&continued, SIGCONT);
    sigprocmask(SIG_BLOCK, &continued, NULL);

    for (;;) {
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
        dprintf(STDOUT_FILENO, "drawn\r\n");
        char key = 'q';
        while (read(STDIN_FILENO, &key, 1) == 1 && key != CONTROL_Z && key != 'q')
            dprintf(STDOUT_FILENO, "key %c\r\n", key);
        tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
        if (key != CONTROL_Z)
            return 7;
        kill(strcmp(argv[2], "group") == 0 ? 0 : getpid(),
             strcmp(argv[1], "STOP") == 0 ? SIGSTOP : SIGTSTP);
        sigwaitinfo(&continued, NULL);
    }
}

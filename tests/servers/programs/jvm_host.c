/*
 * jvm_host before|after: embeds the JVM, and installs a handler of SIGSEGV before or after it
 * starts. Under libjsig each must get its own faults.
 */
#include <err.h>
#include <jni.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sigjmp_buf after_fault;
static volatile sig_atomic_t expects_fault;
static int *volatile nowhere;

static void on_fault(int number)
{
    if (!expects_fault)
        _exit(128 + number);
    siglongjmp(after_fault, 1);
}

static void install_if(int is_time)
{
    if (is_time)
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);
}

int main(int count, char **words)
{
    JavaVMOption options[] = {{.optionString = "-Djava.class.path=."},
                              {.optionString = "-XX:-UsePerfData"}};
    JavaVMInitArgs arguments = {.version = JNI_VERSION_10, .nOptions = 2, .options = options};
    JavaVM *machine;
    JNIEnv *java;
    install_if(strcmp(words[count - 1], "before") == 0);
    if (JNI_CreateJavaVM(&machine, (void **)&java, &arguments) != JNI_OK)
        errx(EXIT_FAILURE, "the JVM did not start");
    install_if(strcmp(words[count - 1], "after") == 0);

    jclass faults = (*java)->FindClass(java, "Faults");
    jmethodID method = (*java)->GetStaticMethodID(java, faults, "count", "()I");
    if ((*java)->CallStaticIntMethod(java, faults, method) != 10)
        errx(EXIT_FAILURE, "the JVM missed a null pointer");
    expects_fault = 1;
    if (sigsetjmp(after_fault, 1) == 0)
        *nowhere = 1;
    _exit(EXIT_SUCCESS);
}

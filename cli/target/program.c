#include "cli/target/program.h"

#include "cli/support/locate.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#error "writefold supports x86-64 and aarch64 only"
#endif

#ifdef __GLIBC__
#define OTHER_LOADER "ld-musl"
#else
#define OTHER_LOADER "ld-linux"
#endif

/* Linux's own limits for "#!" lines. */
enum {
    SCRIPT_DEPTH_MAX = 5,
    SCRIPT_LINE_MAX = 256,
};

static bool read_at(int file, void *buffer, size_t size, uint64_t offset)
{
    return pread(file, buffer, size, (off_t)offset) == (ssize_t)size;
}

static void read_string_at(int file, char *buffer, size_t capacity, uint64_t offset)
{
    ssize_t length = pread(file, buffer, capacity - 1, (off_t)offset);
    buffer[length > 0 ? length : 0] = '\0';
}

static bool read_section(int file, const Elf64_Ehdr *elf, unsigned index, Elf64_Shdr *section)
{
    return index < elf->e_shnum &&
           read_at(file, section, sizeof *section, elf->e_shoff + index * sizeof *section);
}

/* Stripping leaves these sections in place. */
static bool is_go(int file, const Elf64_Ehdr *elf)
{
    Elf64_Shdr names, section;
    if (!read_section(file, elf, elf->e_shstrndx, &names))
        return false;
    for (unsigned i = 0; read_section(file, elf, i, &section); i++) {
        char name[32];
        read_string_at(file, name, sizeof name, names.sh_offset + section.sh_name);
        if (strcmp(name, ".go.buildinfo") == 0 || strcmp(name, ".note.go.buildid") == 0)
            return true;
    }
    return false;
}

/* The dynamic loader, run as a program, names no loader either; but it has a soname. */
static bool has_soname(int file, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entry;
    for (uint64_t at = 0; at < dynamic->p_filesz && at < 4096; at += sizeof entry) {
        if (read_at(file, &entry, sizeof entry, dynamic->p_offset + at) && entry.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static enum obstacle linking_obstacle(int file, const Elf64_Ehdr *elf)
{
    enum obstacle obstacle = OBSTACLE_STATIC;
    for (unsigned i = 0; i < elf->e_phnum; i++) {
        Elf64_Phdr segment;
        if (!read_at(file, &segment, sizeof segment, elf->e_phoff + i * sizeof segment))
            return OBSTACLE_NONE;
        if (segment.p_type == PT_INTERP) {
            char loader[PATH_MAX];
            read_string_at(file, loader, sizeof loader, segment.p_offset);
            return strstr(loader, OTHER_LOADER) ? OBSTACLE_OTHER_LIBC : OBSTACLE_NONE;
        }
        if (segment.p_type == PT_DYNAMIC && has_soname(file, &segment))
            obstacle = OBSTACLE_NONE;
    }
    return obstacle;
}

static enum obstacle elf_obstacle(int file)
{
    Elf64_Ehdr elf;
    if (!read_at(file, &elf, sizeof elf, 0) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0)
        return OBSTACLE_NONE;
    if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_machine != OWN_MACHINE)
        return OBSTACLE_OTHER_MACHINE;
    return is_go(file, &elf) ? OBSTACLE_GO : linking_obstacle(file, &elf);
}

/* The loader ignores LD_PRELOAD only where the exec changes privileges. */
static enum obstacle privilege_obstacle(const char *path, const struct stat *status)
{
    struct statvfs mount;
    if (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID))
        return OBSTACLE_NONE;
    if ((status->st_mode & S_ISUID) && status->st_uid != getuid())
        return OBSTACLE_SETUID;
    if ((status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP) && status->st_gid != getgid())
        return OBSTACLE_SETGID;
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return OBSTACLE_CAPABILITIES;
    return OBSTACLE_NONE;
}

/* `line` is what follows "#!". */
static char *locate_interpreter(char *line)
{
    line[strcspn(line, "\n")] = '\0';
    char *rest;
    const char *name = strtok_r(line, " \t", &rest);
    const char *base = name ? strrchr(name, '/') : NULL;
    if (base && strcmp(base, "/env") == 0) {
        do
            name = strtok_r(NULL, " \t", &rest);
        while (name && (name[0] == '-' || strchr(name, '=')));
    }
    return name ? locate_program(name) : NULL;
}

static enum obstacle find_obstacle(const char *path, unsigned depth)
{
    struct stat status;
    if (depth > SCRIPT_DEPTH_MAX || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return OBSTACLE_NONE;

    char line[SCRIPT_LINE_MAX] = "";
    enum obstacle obstacle = OBSTACLE_NONE;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        read_string_at(file, line, sizeof line, 0);
        obstacle = elf_obstacle(file);
        close(file);
    }
    if (strncmp(line, "#!", 2) != 0)
        return obstacle != OBSTACLE_NONE ? obstacle : privilege_obstacle(path, &status);

    char *interpreter = locate_interpreter(line + 2);
    if (interpreter)
        obstacle = find_obstacle(interpreter, depth + 1);
    free(interpreter);
    return obstacle;
}

enum obstacle program_obstacle(const char *path)
{
    return find_obstacle(path, 0);
}

const char *obstacle_text(enum obstacle obstacle)
{
    static const char *const texts[] = {
        [OBSTACLE_NONE] = "can load the shim",
        [OBSTACLE_GO] = "is a Go program, which bypasses libc",
        [OBSTACLE_STATIC] = "is statically linked, so it loads no library",
        [OBSTACLE_SETUID] = "is setuid, so the loader ignores LD_PRELOAD",
        [OBSTACLE_SETGID] = "is setgid, so the loader ignores LD_PRELOAD",
        [OBSTACLE_CAPABILITIES] = "has file capabilities, so the loader ignores LD_PRELOAD",
        [OBSTACLE_OTHER_MACHINE] = "is built for another architecture than the shim",
        [OBSTACLE_OTHER_LIBC] = "is built for another C library than the shim",
    };
    return texts[obstacle];
}

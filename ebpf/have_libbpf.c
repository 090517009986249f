/* The build links this to learn whether its compiler has libbpf 1.0 or later. */
#include <bpf/libbpf.h>

int main(void)
{
    return libbpf_bpf_prog_type_str(BPF_PROG_TYPE_TRACING) == NULL;
}

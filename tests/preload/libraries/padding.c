/* A harmless module with so much code that its check takes many steps. */
__asm__(".pushsection .text\n.globl padding\n.type padding, %function\npadding:\n.fill 8 << 20, 1, "
        "0xbf\n.popsection");

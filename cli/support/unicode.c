#include "cli/support/unicode.h"

#include "common/text.h"

size_t utf8_decode(const char *string, uint32_t *character)
{
    static const uint32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < least_of_length[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

bool unicode_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *terminal_safe(char *buffer, size_t capacity, const char *string)
{
    struct text text = text_in(buffer, capacity);
    while (*string) {
        uint32_t character;
        size_t length = utf8_decode(string, &character);
        if (!length || unicode_is_control(character)) {
            text_add_escaped(&text, string++, 1);
            continue;
        }
        if (text.length + length >= capacity)
            break;
        while (length--)
            text_add_char(&text, *string++);
    }
    return buffer;
}

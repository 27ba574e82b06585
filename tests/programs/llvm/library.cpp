// Built twice: as a shared library, and with -DPROGRAM as the program that uses it.
char *library_table();

#ifdef PROGRAM
int main()
{
	delete[] library_table();
}
#else
char *library_table()
{
	return new char[1 << 16];
}
#endif
